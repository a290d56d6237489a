"""A damaged run folder gives its first results again, or names the damage and a remedy."""

import random
import shutil
from pathlib import Path

import pytest
import zstandard

import acebench
import toys

PLACES = 3  # in each file
OPTIONS = {"feedback": "label", "limit": 6, "in_process": True, "concurrency": 1, "progress": False}


@pytest.fixture
def server(serve):
    return serve(toys.half_right)


def run(server, **options):
    return toys.run(server, **OPTIONS | options)


def stop_after(server, calls, **options):
    with pytest.raises(acebench.Stopped):
        run(server, max_calls=calls, **options)


def cell():
    return next(Path("run/cells").glob("blabber-*"))


def journal(number=0):
    return cell() / f"calls-{number:04}.jsonl.zst"


def kinds(summary):
    return {note.kind for note in summary.notes}


def broken_rules():
    findings = acebench.verify("run", plugin=toys.FILE).findings
    return [each for each in findings if each.status == "failed"]


def cut(data, at):
    return data[:at]


def zero_tail(data, at):
    return data[:at].ljust(len(data), b"\0")


def zero_block(data, at):
    return (data[:at] + bytes(16) + data[at + 16 :])[: len(data)]


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]


def spoil(path, damage, share):
    data = path.read_bytes()
    path.write_bytes(damage(data, int(len(data) * share)))


def flip_inside_a_block(path, share):
    """A flip in a block's length can read as a file that is cut short, and so as no damage."""
    data = path.read_bytes()
    at = int(len(data) * share)
    header = zstandard.frame_header_size(data)
    while header + 3 <= at:
        header += 3 + (int.from_bytes(data[header : header + 3], "little") >> 3)
    path.write_bytes(flip(data, at if at < header else header + 3))


def test_zeros_after_a_power_cut_are_dropped_and_only_their_calls_are_paid_again(server, caplog):
    whole = run(server)
    expected, paid = toys.outcome(whole), len(server.requests)
    spoil(journal(), zero_tail, 0.8)
    resumed = run(server)
    assert toys.outcome(resumed) == expected
    assert "A power cut can leave them" in caplog.text
    assert 0 < len(server.requests) - paid < whole.results[1].cost.calls / 2
    assert "lost-records" in kinds(resumed)
    assert broken_rules() == []


def test_a_flipped_bit_is_named_by_every_command_and_costs_no_call(server, cli):
    run(server)
    flip_inside_a_block(journal(), 0.5)
    server.requests.clear()
    with pytest.raises(acebench.UsageError, match=r"calls-0000.* is damaged .*--drop-damaged"):
        run(server)
    for command in ("report", "show", "verify", "compare"):
        result = cli(command, "run")
        assert result.exit_code != 0
        assert "is damaged" in result.output
    assert not server.requests


def test_dropping_damage_keeps_the_bytes_and_the_calls_before_it(server):
    whole = run(server)
    expected, paid = toys.outcome(whole), len(server.requests)
    flip_inside_a_block(journal(), 0.8)
    spoiled = journal().read_bytes()
    assert toys.outcome(run(server, drop_damaged=True)) == expected
    assert 0 < len(server.requests) - paid < whole.results[1].cost.calls / 2
    assert [path.read_bytes() for path in (cell() / "damaged").iterdir()] == [spoiled]
    assert broken_rules() == []


@pytest.mark.parametrize(
    ("lose", "cause"),
    [(Path.unlink, "it is missing"), (lambda path: spoil(path, cut, 0.7), "records are gone")],
)
def test_a_loss_in_an_earlier_segment_is_named_and_its_remedy_works(serve, server, lose, cause):
    expected = toys.outcome(run(serve(toys.half_right), out="unbroken"))
    stop_after(server, 14)
    stop_after(server, 18)
    lose(journal(0))
    with pytest.raises(acebench.UsageError, match=f"calls-0000.*{cause}.*--drop-damaged"):
        run(server)
    assert toys.outcome(run(server, drop_damaged=True)) == expected


def test_a_lost_run_json_is_rebuilt_from_the_journals(server):
    expected = toys.outcome(run(server))
    Path("run/run.json").unlink()
    server.requests.clear()
    with pytest.raises(acebench.UsageError, match=r"run\.json is damaged .*--drop-damaged"):
        run(server)
    assert toys.outcome(run(server, drop_damaged=True)) == expected
    assert not server.requests
    assert broken_rules() == []


@pytest.mark.parametrize("in_process", [True, False])
def test_lost_derived_files_are_made_again_without_a_call(server, in_process):
    run(server, in_process=in_process)
    lost = [
        *Path("run/samples").iterdir(),
        *Path("run/cells").glob("*/[!c]*"),
        cell() / "context.txt",
    ]
    before = {path: path.read_bytes() for path in lost}
    for path in lost:
        path.unlink()
    server.requests.clear()
    run(server, in_process=in_process)
    assert {path: path.read_bytes() for path in lost} == before
    assert not server.requests


def test_a_state_with_a_flipped_bit_is_no_warm_start(server):
    run(server, setting="offline", train_limit=2)
    state = cell() / "state.json"
    state.write_bytes(state.read_bytes().replace(b"train-", b"trail-", 1))
    with pytest.raises(
        acebench.UsageError, match=r"state\.json is damaged \(it fails its checksum"
    ):
        run(server, warm_start=cell(), out="warm")


def refusal(action):
    """The message that names the damage, if `action` is refused."""
    try:
        action()
    except acebench.UsageError as error:
        return str(error)
    return None


def hold_to_the_promise(server, cli, expected):
    """No reader gets another score, and a resume ends as the first run did."""
    rows = []
    message = refusal(lambda: rows.extend(acebench.load("run").summary.results))
    assert message is None or "is damaged" in message
    scores = {(row.cell, row.score) for row in rows if row.score is not None}
    assert scores <= {(name, score) for name, score, *_ in expected}
    cli("show", "run")  # a traceback would be raised here
    resumed = []
    if message := refusal(lambda: resumed.append(run(server))):
        assert "is damaged" in message
        assert "--drop-damaged" in message
        resumed.append(run(server, drop_damaged=True))
    assert toys.outcome(resumed[0]) == expected


@pytest.mark.parametrize("damage", [cut, zero_tail, zero_block, flip])
@pytest.mark.parametrize("is_finished", [True, False])
def test_damage_to_any_file_never_changes_a_score(server, cli, damage, is_finished):
    expected = toys.outcome(run(server, out="unbroken"))
    stop_after(server, 12)
    if is_finished:
        run(server)
    else:
        stop_after(server, 18)
    shutil.move("run", "sound")
    chance = random.Random(damage.__name__)
    for path in sorted(Path("sound").rglob("*")):
        for _ in range(PLACES if path.is_file() and path.stat().st_size else 0):
            shutil.rmtree("run", ignore_errors=True)
            shutil.copytree("sound", "run")
            share = chance.random()
            print(path, share)
            spoil("run" / path.relative_to("sound"), damage, share)
            hold_to_the_promise(server, cli, expected)
            if chance.random() < 0.05:  # it is slow
                assert broken_rules() == []
