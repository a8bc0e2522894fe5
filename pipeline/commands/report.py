"""`shardtune report`."""

import click


@click.command()
@click.argument("work_dirs", nargs=-1, required=True, metavar="WORK_DIR...")
@click.option("-o", "--output", metavar="FILE", help="By default report.html, unless that is a file of your own.")
def report(work_dirs: tuple[str, ...], output: str | None) -> None:
    """Show one or more runs, finished or not, in one HTML file that works offline."""
    from pipeline.report.page import write_report

    write_report(work_dirs, output)
