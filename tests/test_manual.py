import re
import sys

import pytest
from harness import ROOT, run
from options_page import page

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(path, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL))


@pytest.mark.slow
@pytest.mark.parametrize("path", [path for path in PAGES if blocks(path, "sh")], ids=lambda path: path.name)
def test_the_commands_run(path):
    assert (
        "final weights"
        in run(["bash", "-euo", "pipefail", "-c", blocks(path, "sh")], env={"SHARDTUNE": str(ROOT)}).stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize("path", [path for path in PAGES if blocks(path, "python")], ids=lambda path: path.name)
def test_the_python_examples_run(path):
    assert not run([sys.executable, "-c", blocks(path, "python")]).stderr


def test_the_cluster_commands_are_accepted(toy):
    commands = re.findall(r"^\$ .*?(parallelize .*)", (ROOT / "docs/clusters.md").read_text(), re.MULTILINE)
    assert len(commands) == 5
    for command in commands:
        assert "each epoch is" in run(f"{command} --dry-run").stdout


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/options.md").read_text() == page()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / (file or path.name)
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles]
