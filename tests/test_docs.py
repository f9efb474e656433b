import json
import re
import runpy
from pathlib import Path

import pytest

from dropload.app.wiring import load_config
from tests.worked_examples import Reader, shows

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")])
TUTORIAL = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
RECIPES = (ROOT / "docs/cookbook.md").read_text(encoding="utf-8").split("\n## ")[1:]
WORKED_EXAMPLES = {
    "README": (ROOT / "README.md").read_text(encoding="utf-8"),
    "Tutorial": TUTORIAL,
    **{recipe.partition("\n")[0]: recipe for recipe in RECIPES},
}


def test_the_reference_lists_every_setting_code_and_command():
    for name, text in runpy.run_path(ROOT / "scripts/write_reference.py")["pages"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make docs`"


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    titles = (re.sub(r"\]\([^)]*\)", "", title) for title in re.findall(r"^#+ (.*)", prose, re.MULTILINE))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("title", WORKED_EXAMPLES)
def test_a_reader_sees_what_the_page_shows(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reader = Reader()
    reader.follow(WORKED_EXAMPLES[title])
    assert reader.commands_run == WORKED_EXAMPLES[title].count("\n$ ") > 0


@pytest.mark.parametrize(
    ("written", "drifted"),
    [("2 rows removed", "3 rows removed"), ("amount:NUMERIC", "amount:STRING"), ("3,ten", "3,10")],
    ids=["output", "config", "file"],
)
def test_a_page_that_has_drifted_fails(written, drifted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match="The page shows"):
        Reader().follow(WORKED_EXAMPLES["README"].replace(written, drifted))


def test_output_is_left_out_only_where_the_page_says_so():
    assert shows("a   b\n...\nd", "a b\nc\nd\n")
    assert not shows("a b\nd", "a b\nc\nd\n")
    assert not shows("a b", "a b\nc")


def test_the_tutorials_cloud_config_is_valid(tmp_path, monkeypatch):
    *_, local, mail = re.findall(r"```json\n(.*?)```", TUTORIAL, re.DOTALL)
    text = local.replace("{", "{" + mail, 1)
    (tmp_path / "dropload.json").write_text(text, encoding="utf-8")
    secret = json.loads(text)["mail"]["password"].removeprefix("env:")
    monkeypatch.setenv(secret, "password")
    assert load_config(str(tmp_path / "dropload.json")).mail is not None
    assert f"gcloud secrets create dropload-{secret} " in TUTORIAL


def test_the_tutorial_gives_the_example_module_its_inputs():
    (tfvars,) = re.findall(r"```hcl\n(.*?)```", TUTORIAL, re.DOTALL)
    given = set(re.findall(r"^(\w+) *=", tfvars, re.MULTILINE))
    variables = (ROOT / "infra/example/variables.tf").read_text(encoding="utf-8")
    declared = dict(re.findall(r'^variable "(\w+)" \{(.*?)^\}', variables, re.DOTALL | re.MULTILINE))
    required = {name for name, body in declared.items() if not re.search(r"^ *default *=", body, re.MULTILINE)}
    assert required <= given <= set(declared)
