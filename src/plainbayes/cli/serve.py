"""plainbayes serve"""

from typing import Annotated

from typer import Option

from plainbayes.cli.options import Families, ModelPath, notice, pairs
from plainbayes.extras import require_extra


def serve(
    model_path: ModelPath,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name, other than localhost, that clients know it by."),
    ] = None,
    root_path: Annotated[
        str, Option(metavar="PREFIX", help="The path under which a proxy passes requests on.")
    ] = "",
    family: Families = None,
) -> None:
    """Answer predictions over HTTP.

    With PLAINBAYES_TOKEN set in the environment, those who send it can also teach the model.
    Then MODEL may be a new file, whose columns --family is about.
    """
    require_extra("serve", "The service", "fastapi", "uvicorn")
    from plainbayes.server.running import run

    run(
        model_path, host, port, allow_host or [], root_path, pairs(family or [], "COL=NAME"), notice
    )
