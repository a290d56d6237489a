"""What ScienceWorld's dataset does without its simulator."""

FLAGS = ["run", "--method=ace", "--dataset=scienceworld", "--model=m"]


def test_without_java_or_the_extra_the_message_says_how_to_get_both(cli, serve, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setattr("acebench_datasets.scienceworld.jvms.package_folder", lambda: None)
    server = serve(lambda request: "")
    result = cli(*FLAGS, f"--base-url={server.url}")
    assert (result.exit_code, server.requests) == (2, [])
    assert "default-jre-headless" in result.stderr and ".[scienceworld]" in result.stderr


def test_an_unknown_type_is_refused_with_the_known_ones(cli):
    result = cli(*FLAGS[:-1], "--model=mock", "--set", "dataset.types=short,boiling")
    assert result.exit_code == 2
    assert "'boiling'" in result.stderr and "boil, change-the-state" in result.stderr
