"""The `crc-fast` command. It imports the engine only once a command needs it."""

import argparse
import sys
from collections.abc import Sequence

import crc_fast


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="crc-fast", description="Colorectal cancer prognosis.")
    parser.add_argument("--version", action="version", version=crc_fast.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("demo", help="fit five-year mortality in the colon trial")
    parser.parse_args(arguments)
    try:
        from crc_fast.demo import run_demo

        run_demo()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0
