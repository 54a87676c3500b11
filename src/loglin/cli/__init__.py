"""The loglin command."""

import atexit
import gc


def main() -> None:
    """The entry point. Its import is guarded, since Ctrl-C may come while libraries load."""
    # A short run spends a tenth of its time looking for cycles among what the imports made.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        from loglin.cli.app import run

        run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
