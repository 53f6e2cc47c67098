"""A tree of tests as nested CASEs."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from plainbayes.base.arrays import Ints
from plainbayes.families.inputs import Tree
from plainbayes.sql.scores import Scores
from plainbayes.sql.syntax import Sql


def leaf_of(query: Scores, tree: Tree, slots: Sequence[Sql]) -> tuple[list[int], Sql]:
    """The keys of the leaves, and the position of a row's among them. No slot may be NULL."""
    keys: list[int] = []
    names = [slot.text for slot in slots]

    @cache
    def n_leaves(node: int) -> int:
        child = tree.nodes[node][3]
        return n_leaves(child) + n_leaves(child + 1) if child else 1

    def written(node: int) -> str:
        """Only the smaller side nests, so the depth grows with the log of the leaves."""
        branches = []
        while tree.nodes[node][3]:
            member, low, high, child = tree.nodes[node]
            is_outside = n_leaves(child + 1) < n_leaves(child)
            if low == high:
                test = f"{'<>' if is_outside else '='}{low}"
            elif low == 0:  # of bins, which always have a slot
                test = f"{'>' if is_outside else '<='}{high}"
            else:
                test = f"{' NOT' * is_outside} BETWEEN {low} AND {high}"
            branches.append(f"WHEN {names[member]}{test} THEN {written(child + is_outside)}")
            node = child + (not is_outside)
        keys.append(tree.first_key + node)
        return (
            f"CASE {' '.join(branches)} ELSE {len(keys) - 1} END"
            if branches
            else str(len(keys) - 1)
        )

    # Written as text, which is quick, since all three engines spell this alike.
    leaf = Sql(query.engine, written(tree.root))
    query.spend(terms=len(query.scores), constants=10 * len(keys))
    return keys, query.let(leaf, "leaf")


def credit_leaves(query: Scores, table: Any, inputs: Sequence[Any], keys: Ints, leaf: Sql) -> None:
    """If contributions are wanted, share each leaf's evidence among the columns on its path."""
    if query.credits is None:
        return
    shares = table.credit.of_leaves(keys, table.n_columns)
    names = {j: own.column for j, own in zip(table.feature_columns.tolist(), inputs, strict=False)}
    for j, name in names.items():
        for terms, values in zip(query.credits[name], shares[:, j].T, strict=True):
            if values.any():
                query.spend(terms=1)
                terms.append(query.pick(values, leaf))
