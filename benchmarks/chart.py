"""Draws docs/benchmarks.png from the first table in docs/benchmarks.md."""

from pathlib import Path

from matplotlib.figure import Figure

PAGE = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"


def shares():
    """{what is compared: our error as a share of the peer's, in %}"""
    table = PAGE.read_text("utf-8").split("| --- |\n", 1)[1].split("\n\n")[0]
    rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    return {
        f"{data}\nagainst {peer}": 100 * float(ours.split()[0]) / float(theirs.split()[0])
        for data, peer, ours, theirs, _ in rows
    }


if __name__ == "__main__":
    found, figure = shares(), Figure((7, 5.2), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh([*found], [*found.values()], color="#3b6ea5"), fmt="%.0f%%", padding=3)
    axes.axvline(100, color="grey", linestyle=":")
    axes.set(xlim=(0, 112), xlabel="our error as a share of the peer's (shorter is better)")
    axes.tick_params(labelsize=8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100, metadata={"Software": None})
