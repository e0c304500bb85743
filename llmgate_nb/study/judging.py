"""Make the judgements that a study lacks."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice

from ..cases.case import Case
from ..common.jsontext import fingerprint
from ..judges.base import Asker, Judgement, NamedJudge
from .store import Key, Store


def content_key(judge: NamedJudge, case: Case) -> str:
    return fingerprint(judge._content(case))


def judge_cases(
    store: Store, judge: NamedJudge, cases: Sequence[Case], repeats: int, concurrency: int
) -> None:
    name = judge._key()
    done = {key for key, judgement in store.read(name).items() if judgement.status == "ok"}
    contents = {content_key(judge, case): case for case in cases if case.output is not None}
    wanted = {
        Key(name, content, repeat): case
        for repeat in range(repeats)
        for content, case in contents.items()
    }
    calls = {key: case for key, case in wanted.items() if key not in done}
    if calls:
        with judge._open() as ask:
            _call(store, ask, calls, concurrency)


def _call(store: Store, ask: Asker, calls: dict[Key, Case], concurrency: int) -> None:
    waiting = iter(calls.items())
    running: dict[Future[Judgement], Key] = {}
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            while True:
                for key, case in islice(waiting, concurrency - len(running)):
                    running[pool.submit(ask, case, key.repeat, key.variant)] = key
                if not running:
                    break
                finished = wait(running, return_when=FIRST_COMPLETED).done
                store.write((running[future], future.result()) for future in finished)
                for future in finished:
                    del running[future]
        finally:
            # Calls in flight are paid for, so an interrupt or a fatal reply waits and keeps them.
            store.write(
                (key, future.result()) for future, key in running.items() if not future.exception()
            )
