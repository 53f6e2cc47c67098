"""plainbayes compile"""

import os

from plainbayes.cli.options import notice, some


def compile() -> None:
    """Compile the fast loops of every feature now, so that no later run has to.

    Run it once after installing, or while building a container. It takes a minute or two.
    """
    from plainbayes.compiling_ahead import compile_all
    from plainbayes.threads import thread_count

    count, folders = compile_all(min(thread_count(None), 8))
    notice(f"Compiled {some(count, 'loop')}. The cache is under {os.path.commonpath([*folders])}.")
