"""Several processes: the result is right, or there is an error."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, random_tags

from ner_schemes import Corpus, InputError, read_files, score

SIDES = dict(zip(("predictions", "references"), random_tags(random.Random(0), sentences=50)))

WORKER = """
import random, sys, time, evaluate, ner_schemes
from support import ROOT, random_tags
rank = int(sys.argv[1])
metric = evaluate.load(str(ROOT / "ner_schemes_metric.py"), num_process=3, process_id=rank, cache_dir=sys.argv[2])
for turn in range(6):
    predicted, expected = random_tags(random.Random(turn), sentences=20)
    owners = [other for other in range(3) if other != turn % 3]
    time.sleep(random.random() / 20)
    if rank in owners:
        metric.add_batch(predictions=predicted[owners.index(rank) :: 2], references=expected[owners.index(rank) :: 2])
    whole = ner_schemes.score(predictions=predicted, references=expected, confidence_level=0.9)
    assert metric.compute(confidence_level=0.9) == (None if rank else whole)
"""


def test_processes_over_repeated_rounds_with_an_empty_shard(tmp_path):
    workers = [
        subprocess.Popen([sys.executable, "-c", WORKER, str(rank), tmp_path], cwd=ROOT / "tests") for rank in range(3)
    ]
    assert [worker.wait(200) for worker in workers] == [0, 0, 0]


def test_processes_keep_their_rows_after_a_failed_round(load, tmp_path):
    leader, sender = (load(num_process=2, process_id=rank, cache_dir=str(tmp_path), timeout=1) for rank in range(2))
    sender.add_batch(predictions=[[(0, 1, "X")]], references=[[(0, 1, "X")]])
    with pytest.raises(ValueError, match="experiment_id of its own"):
        load(num_process=2, process_id=1, cache_dir=str(tmp_path)).add_batch(**SIDES)
    with pytest.raises(ValueError, match="waited 1 s"):
        sender.compute()
    next(tmp_path.rglob("1.seat")).with_name("1-crashed.offer").write_text("left by a run that died")
    with pytest.raises(ValueError, match="waited 1 s"):
        leader.compute()
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(sender.compute)
        with pytest.raises(ValueError, match="No entity has a type"):
            leader.compute(entity_types=["Y"])
        assert "No entity has a type" in str(sent.exception())
        sent = pool.submit(sender.compute)
        assert (leader.compute()["strict"]["correct"], sent.result(), len(sender)) == (1, None, 0)


def rows(name):
    """A sentence whose entity's type tells where it came from."""
    return {"predictions": [[f"B-{name}"]], "references": [[f"B-{name}"]]}


@pytest.fixture
def job(load, tmp_path):
    def ranks(**options):
        return [load(num_process=2, process_id=n, cache_dir=str(tmp_path), timeout=0.5, **options) for n in range(2)]

    return ranks


def together(*calls):
    """Calls compute on each (metric, keywords) at once; returns the results or the errors."""
    with ThreadPoolExecutor() as pool:
        futures = [pool.submit(metric.compute, **keywords) for metric, keywords in calls]
    return [future.exception() or future.result() for future in futures]


def types_scored(leader, first, sender, second):
    result, other = together((leader, rows(first)), (sender, rows(second)))
    assert other is None, other
    return list(result["per_type"])


def assert_refused(outcomes, message):
    assert all(isinstance(outcome, InputError) for outcome in outcomes), outcomes
    assert any(message in str(outcome) for outcome in outcomes), outcomes


def test_a_late_rank_is_not_taken_into_the_next_round(job):
    leader, sender = job()
    assert_refused(together((leader, rows("A1"))), "waited")
    assert_refused(together((leader, rows("A2")), (sender, rows("B1"))), "reset()")


def test_a_late_rank_catches_up_after_a_reset(job):
    leader, sender = job()
    assert_refused(together((leader, rows("A1"))), "reset()")
    leader.reset()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(leader.compute, **rows("A2"))
        with pytest.raises(InputError, match="given the round up"):
            sender.compute(**rows("B1"))
        sender.reset()
        sender.compute(**rows("B2"))
    assert list(result.result()["per_type"]) == ["A2", "B2"]


def test_a_retry_waits_for_the_late_rank(job):
    leader, sender = job()
    assert_refused(together((leader, rows("A1"))), "same rows")
    assert types_scored(leader, "A1", sender, "B1") == ["A1", "B1"]


@pytest.mark.parametrize("retrier", [0, 1])
@pytest.mark.parametrize("resets", [(), (0,), (1,), (0, 1)])
def test_one_rank_retries_while_the_other_moves_on(job, retrier, resets):
    ranks = job()
    assert_refused(together(*((rank, rows("X1") | {"entity_types": ["Y"]}) for rank in ranks)), "No entity")
    for number in resets:
        ranks[number].reset()
    for turn in (1, 2):
        calls = [(rank, rows(f"X{turn + (number != retrier)}")) for number, rank in enumerate(ranks)]
        assert_refused(together(*calls), "")


def test_rows_kept_after_a_failure_are_not_scored_with_the_next_rounds(job):
    ranks = job()
    for name, options, message in (("X1", {"entity_types": ["Y"]}, "No entity"), ("X2", {}, "Call reset()")):
        for rank in ranks:
            rank.add_batch(**rows(name))
        assert_refused(together(*((rank, options) for rank in ranks)), message)
    for rank in ranks:
        rank.reset()
    assert types_scored(ranks[0], "A3", ranks[1], "B3") == ["A3", "B3"]


def test_rows_that_one_rank_cannot_read_fail_its_round(job):
    leader, sender = job()
    assert_refused(together((sender, rows("B1") | {"references": []})), "differ in length")
    sender.reset()
    assert_refused(together((leader, rows("A1")), (sender, rows("B2"))), "given this round up")
    leader.reset()
    assert types_scored(leader, "A2", sender, "B2") == ["A2", "B2"]


def test_a_metric_from_another_load_is_refused(job):
    (leader, _), (_, sender) = job(), job()
    assert_refused(together((leader, rows("A")), (sender, rows("B"))), "new experiment_id")
    leader, sender = job(experiment_id="second")
    assert types_scored(leader, "A", sender, "B") == ["A", "B"]


def test_corpora_arrive_whole(job, write):
    spans = [{"start": 0, "end": 2, "label": "X", "text": "ab", "note": {"a": 1}}]
    records = [{"id": n, "text": "ab cd", "spans": spans[: n % 3]} for n in range(6)]
    files = read_files(write("a.jsonl", records), write("b.jsonl", [each | {"spans": spans} for each in records]))
    tagged = Corpus([["B-X", "O"]] * 6, ["ab cd"] * 6, [["ab", "cd"]] * 6, documents=[(n // 2, "d") for n in range(6)])
    ranks = job()
    for sides in (files.sides, {"predictions": list(files.predictions), "references": tagged}):
        shards = [{name: side[part] for name, side in sides.items()} for part in (slice(3), slice(3, None))]
        calls = [(rank, shard | {"confidence_level": 0.9}) for rank, shard in zip(ranks, shards)]
        assert together(*calls) == [score(**sides, confidence_level=0.9), None]


@pytest.mark.parametrize("option", [{"process_id": 2}, {"timeout": "long"}, {"keep_in_memory": True}])
def test_a_bad_option_is_named(load, option):
    with pytest.raises(InputError) as refusal:
        load(num_process=2, **option)
    assert [setting.name for setting in refusal.value.settings] == list(option)


# The exchange without the metric, since evaluate takes seconds to import. Each line of input is a round's type.
RANK = """
import sys
from pathlib import Path
from ner_schemes.align.batches import read_batch
from ner_schemes.hf.processes import Exchange
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.options import DEFAULTS
exchange = Exchange(Path(sys.argv[1]), sys.argv[3], int(sys.argv[2]), 2, 2)
print("ready", flush=True)
for line in sys.stdin:
    batch = read_batch([[f"B-{line.strip()}"]], [[f"B-{line.strip()}"]])
    try:
        result = exchange.compute(lambda: [batch], lambda batches: count_batches(batches, DEFAULTS).scores())
        print(*result["per_type"] if result else [None], flush=True)
    except ValueError as error:
        print(error, flush=True)
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def rank(number, name="", port=None, has_own_parent=False):
        command = [sys.executable, "-c", RANK, str(tmp_path), str(number), name]
        if has_own_parent:
            command = [sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])", *command]
        launcher = {"WORLD_SIZE": "2", "MASTER_ADDR": "localhost", "MASTER_PORT": str(port)} if port else {}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        started.append(subprocess.Popen(command, env=os.environ | launcher, **pipes))
        assert started[-1].stdout.readline() == "ready\n"
        return started[-1]

    yield rank
    for process in started:
        process.communicate()


def answers(*calls):
    for process, name in calls:
        print(name, file=process.stdin)
    return [process.stdout.readline().strip() for process, _ in calls]


def test_children_of_different_parents_are_different_jobs(start):
    assert all("waited" in each for each in answers((start(0), "A"), (start(1, has_own_parent=True), "B")))


@pytest.mark.parametrize("jobs", [({"port": 1}, {"port": 2}), ({"name": "a"}, {"name": "b"})])
def test_a_launcher_or_an_experiment_id_tells_jobs_apart(start, jobs):
    a0, b0, a1, b1 = (start(number, has_own_parent=bool(number), **job) for number in range(2) for job in jobs)
    assert answers((a0, "A0"), (b1, "B1"), (b0, "B0"), (a1, "A1")) == ["A0 A1", "None", "B0 B1", "None"]


def test_two_jobs_of_one_parent_are_refused(start):
    a0, a1, b1 = start(0), start(1), start(1)
    a1.kill()
    assert all("experiment_id" in each for each in answers((a0, "A"), (b1, "B")))


def test_process_0_may_be_the_parent(load, tmp_path, start):
    leader = load(num_process=2, process_id=0, cache_dir=str(tmp_path / "cache"))
    for folder in list(tmp_path.glob("cache/*/*/*")):
        (tmp_path / folder.name).symlink_to(folder)
    print("B", file=start(1).stdin)
    assert list(leader.compute(**rows("A"))["per_type"]) == ["A", "B"]


def test_a_restarted_rank_is_refused(start):
    leader, sender = start(0), start(1)
    assert answers((leader, "A1"), (sender, "B1")) == ["A1 B1", "None"]
    sender.kill()
    sender.wait()
    assert all("restarted" in each for each in answers((leader, "A2"), (start(1), "B1")))
