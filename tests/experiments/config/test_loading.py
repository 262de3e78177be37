import pytest

import recsandbox
from recsandbox.experiments.config.identity import described
from recsandbox.experiments.config.loading import read_config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sesion: {}", "unknown key 'sesion'. Did you mean 'session'?"),
        ("session: {page_sise: 3}", "session: unknown key 'page_sise'. Did you mean 'page_size'?"),
        (
            "session: {page_size: 0}",
            "session.page_size should be greater than or equal to 1, not 0",
        ),
        ("session: 4", "session should be a section"),
        ("agents: {count: -1}", "agents.count: write 'all' or a whole number"),
        ("agents: {knows: test}", "agents.knows should be 'train' or 'train+valid'"),
        ("agents: {brain: fited}", "Did you mean 'fitted'?"),
        ("recommenders: [lightgnc]", "Did you mean 'lightgcn'?"),
        ("recommenders: [{use: als, dimm: 3}]", "'als': unknown key 'dimm'. Did you mean 'dim'?"),
        ("recommenders: [als, als]", "two are called 'als'"),
        ("recommenders: [{use: rankings, path: no.csv}]", "no.csv. Paths are relative"),
        ("recommenders: ['no.py:Model']", "no.py. Paths are relative"),
        ("data: {path: nowhere}", "data.path: there is no"),
        ("data: {shares: [0.5, 0.2, 0.2]}", "shares must add up to 1"),
        ("study: compair", "Did you mean 'compare'?"),
        ("compare: {metric: nlike}", "Did you mean 'n_like'?"),
        ("seed: 1\nseed: 2", "line 2: 'seed' is there twice"),
        ("seed: [1", "Mend the YAML"),
    ],
)
def test_a_fault_gets_one_line_that_names_it(text, message, tmp_path):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(recsandbox.RecsandboxError) as raised:
        recsandbox.run(tmp_path / "config.yaml", tmp_path / "out")
    assert message in str(raised.value)
    assert "\n" not in str(raised.value)
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_paths_are_relative_to_the_file_and_keys_can_be_set(tmp_path):
    (tmp_path / "config.yaml").write_text("data: {path: log.csv}\nrecommenders: [mf]")
    config = read_config(tmp_path / "config.yaml", ["seed=3", "recommenders.mf.learning_rate=1e-3"])
    assert config.data.path == str(tmp_path / "log.csv")
    assert (config.seed, config.recommenders[0].arguments) == (3, {"learning_rate": 0.001})


def test_secrets_are_not_described():
    entry = {"use": "als", "api_key": "hush", "url": "http://me:hush@localhost/x?token=hush"}
    assert "hush" not in str(described(read_config({"recommenders": [entry]})))
