import subprocess
import sys

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["langchain", "langchain_core", "ray", "transformers", "trl"]))
import recsandbox
config = {"data": {"path": sys.argv[1]}, "recommenders": ["popular"]}
for name in recsandbox.__all__:
    getattr(recsandbox, name)
for more in (
    {"agents": {"brain": "llm"}, "llm": {"model": "openai:any"}},
    {"recommenders": ["llm"], "llm": {"model": "openai:any"}},
    {"execution": {"ray": "local"}},
    {"study": "train"},
    {"study": "ratings"},
):
    try:
        print(recsandbox.run(config | more).manifest["status"])
    except recsandbox.RecsandboxError as error:
        print(error)
"""


def test_a_missing_extra_is_named_and_a_run_needs_none(data, tmp_path):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, data]
    said = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    for line, extra in zip(said, ["llm", "llm", "ray", "train"], strict=False):
        assert f"pip install '.[{extra}]'" in line
    assert said[4:] == ["finished"]
