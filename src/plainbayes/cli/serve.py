"""plainbayes serve"""

from typing import Annotated

from typer import Option

from plainbayes.base.phrases import require_extra
from plainbayes.cli.options import Families, ModelPath, notice, pairs


def serve(
    model_path: ModelPath,
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen on; 0 takes any free one.")
    ] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="A host name that clients may use, besides localhost. Repeatable."
        ),
    ] = None,
    root_path: Annotated[
        str,
        Option(
            metavar="PREFIX", help="A prefix such as /filter, if a proxy leaves it in the path."
        ),
    ] = "",
    family: Families = None,
) -> None:
    """Answer predictions over HTTP.

    If the environment variable PLAINBAYES_TOKEN is set, clients that send that token can also
    teach the model. MODEL then need not exist yet; --family applies only to such a new model.
    """
    require_extra("serve", "The service", "fastapi", "uvicorn")
    from plainbayes.server.running import run

    run(
        model_path, host, port, allow_host or [], root_path, pairs(family or [], "COL=NAME"), notice
    )
