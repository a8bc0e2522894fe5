"""Running a whole tuning in this process, for tests that need hundreds of runs."""

from pkgutil import resolve_name

from pipeline.kinds import read_request, read_run
from pipeline.launch import launch


class Inline:
    """An executor that calls each task's function itself."""

    def run(self, tasks, watch, together=False):
        for group in [tasks] if together else [[task] for task in tasks]:
            resolve_name(group[0].function)(group, lambda messages: messages)
        return {}


def tune_inline(callback=None, **options):
    return launch(read_request(read_run(options), options), callback, Inline())
