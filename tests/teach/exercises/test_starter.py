import pytest
from typer.testing import CliRunner

from trigrad import InputError
from trigrad.cli.main import app
from trigrad.teach.exercises import exercise


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_students_work_is_never_overwritten():
    path = exercise("ridge")
    path.write_text("my work")
    for again in (["ridge"], [2], ["network", path]):
        with pytest.raises(InputError, match="already exists"):
            exercise(*again)
    assert path.read_text() == "my work"


def test_with_no_name_the_command_lists_them_and_writes_nothing(tmp_path):
    lines = CliRunner().invoke(app, ["exercise"]).output.splitlines()
    assert lines[0].split()[:2] == ["1", "squared-error"]
    assert lines[5].split()[:2] == ["6", "network"]
    assert not list(tmp_path.iterdir())


def test_a_file_name_is_quoted_for_the_shell_and_stays_a_comment(tmp_path):
    name = 'week 1 """$model.py'
    output = CliRunner().invoke(app, ["exercise", "3", "--out", name]).output
    text = (tmp_path / name).read_text(encoding="utf-8")
    command = f"trigrad check '{name}:Logistic'"
    assert command in output
    assert f"#     {command}\n" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rigde"], "Did you mean 'ridge'"),
        ([9], "or 1 to 8"),
        ([1, "answer.txt"], r"must end in \.py"),
        ([1, "missing/answer.py"], "Cannot write"),
        ([1, "two\nlines.py"], "control characters"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing_behind(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        exercise(*arguments)
    assert not list(tmp_path.iterdir())
