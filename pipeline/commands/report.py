"""`shardtune report`."""

import click


@click.command()
@click.argument("work_dirs", nargs=-1, required=True, metavar="WORK_DIR...")
@click.option("-o", "--output", default="report.html", show_default=True, metavar="FILE")
def report(work_dirs: tuple[str, ...], output: str) -> None:
    """Show one or more runs, finished or not, in one HTML file that works offline."""
    from pipeline.report.page import write_report

    write_report(work_dirs, output)
