"""The loglin command."""


def main() -> None:
    """The entry point. Its import is guarded, since Ctrl-C may come while libraries load."""
    try:
        from loglin.cli.app import run

        run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
