"""ir-lab serve"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ir_lab.cli.run import RunCode
from ir_lab.core.errors import import_extra, note


def serve(
    folder: Annotated[
        Path, Argument(metavar="FOLDER", help="A study, as `ir-lab run` or the demo writes it.")
    ],
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    host: Annotated[
        str, Option(help="The address to listen on. There is no password.")
    ] = "127.0.0.1",
    index: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="The documents' index.", show_default="the study's"),
    ] = None,
    run_code: RunCode = False,
) -> None:
    """Explore a study in the browser: where a system loses, and why."""
    http = import_extra("ir_lab.report.explorer.server", extra="web")
    with http.listen(host, port) as listener, suppress(KeyboardInterrupt):
        server = http.server(http.Site(folder, index=index, run_code=run_code), listener, host)
        if not http.is_private(listener):
            note(f"Warning: anyone who can reach {host} can read the study and its documents.")
        note(f"Serving {folder} until you press Ctrl-C, at:")
        print(http.address_of(listener), flush=True)
        server.run([listener])
