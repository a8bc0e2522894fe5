import json
import shutil
from pathlib import Path

import pytest
from harness import ROOT, history, refused, run, write

import mixing
import pipeline
from pipeline.report.page import write_report

HOSTILE = "<img/src=x/onerror=document.title=1>"


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser.new_context(offline=True).new_page()
        browser.close()


@pytest.mark.slow
def test_the_report_shows_finished_and_running_runs_offline_and_keeps_text_as_text(toy, page):
    for name in ("bitext", "grammar"):
        write(name, Path(name).read_text().replace(" la ", f" {HOSTILE} ").replace("Fluency", "</svg><b>"))
    write("cdec.ini", "grammar=grammar\nfeature_function=RuleTargetBigramFeatures\n")
    run("parallelize -c conf -s 3 -e 3 --dev bitext --work-dir '<i>done'")

    def report(epoch):
        if epoch.epoch == 1:
            run("shardtune report '<i>done' going -o report.html")

    pipeline.tune("conf", shards=2, epochs=3, work_dir="going", callback=report)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path("report.html").absolute().as_uri())
    assert len(requests) == 1
    assert page.title() == "shardtune report"
    assert page.locator("img, b, script").count() == 0
    text = page.inner_text("body")
    for shown in (
        HOSTILE,
        "</svg><b>",
        "<i>done",
        "2 of 3",
        "not finished",
        "RBT, ",
        "Where the time went",
        "before",
        "after",
    ):
        assert shown in text
    assert page.locator("svg[aria-label='BLEU on dev'] circle").count() == 4
    assert page.locator("svg[aria-label^='Gold score'] circle").count() == 5
    assert page.locator("svg[aria-label='Seconds per shard']").first.bounding_box()["height"] > 100
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.slow
def test_a_run_without_an_epoch_and_a_folder_without_a_run(toy):
    run("parallelize -c conf --learning_rate 1e308", 1)
    assert "No epoch has finished yet" in run("shardtune report work -o -").stdout
    refused("shardtune report .", "no run.json")


def test_a_report_replaces_only_a_report_unless_its_output_is_named():
    shutil.copytree(ROOT / "tests/stored/2/module", "work")
    write("report.html", "<!DOCTYPE html>\n<p>mine</p>")
    with pytest.raises(pipeline.InputError, match=r"report\.html: is no report of ours"):
        write_report(["work"])
    write_report(["work"], "report.html")
    Path("work/start.json").chmod(0o600)
    write_report(["work"])
    for shown in ("Mean loss in training", "s statistics</h3>"):
        assert shown in Path("report.html").read_text()
    assert not Path("report.html").stat().st_mode & 0o077


def test_a_long_run_with_many_features_shows_the_largest_and_the_latest():
    shutil.copytree(ROOT / "tests/stored/2/ranker", "work")
    row = history()[0] | {"dense": {f"dense{n}": n for n in range(1, 16)}}
    write("work/metrics.jsonl", "".join(json.dumps(row | {"epoch": epoch}) + "\n" for epoch in range(15)))
    mixing.save({f"T{t}:w{n}": n + 1 for t in range(14) for n in range(t + 1)}, "work/weights.14.gz")
    write_report(["work"])
    page = Path("report.html").read_text()
    for shown in ("dense4:", "epoch 11:", "T2, 3 features", "T13:w6<", ">start<"):
        assert shown in page
    for left_out in ("dense3:", "epoch 10:", "T1, 2 features", "T13:w5<"):
        assert left_out not in page
