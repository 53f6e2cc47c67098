"""plainbayes compile"""

import os

from plainbayes.cli.options import notice, some


def compile() -> None:
    """Compile all the fast loops now, so that later runs need not.

    Run it once after installing, or while building a container. It takes a minute or two.
    """
    from plainbayes.base.threads import thread_count
    from plainbayes.compiling_ahead import compile_all

    count, folders = compile_all(min(thread_count(None), 8))
    notice(f"Compiled {some(count, 'loop')}. The cache is under {os.path.commonpath([*folders])}.")
