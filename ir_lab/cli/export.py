import time

from ir_lab.cli.options import IndexFolder, Output, Threads
from ir_lab.core.errors import note


def export(index: IndexFolder, output: Output, threads: Threads = None) -> None:
    """Write an index as a CIFF file, such as index.ciff or index.ciff.gz, for other engines."""
    started = time.perf_counter()
    import ir_lab as ir

    ir.export_ciff(ir.Index.open(index), output, threads=threads)
    note(f"Wrote {output} in {time.perf_counter() - started:.1f} s.")
