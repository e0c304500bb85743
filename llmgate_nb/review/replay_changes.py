"""What a change did to how the app is replayed: to the recipe's `replay`, and to the stored calls."""

from collections.abc import Iterator

from ..common.errors import count, some
from ..common.secrets import mask
from ..gate.regressions import EarlierCase, regressions
from ..recording.imports import code_of_function
from ..recording.replay.calls import has_a_new_reply
from ..recording.replay.changed_calls import changed_arguments, lost_credentials, vanished_calls
from ..recording.replay.warnings import other_servers
from ..recording.replay_keys import ReplayKeys
from ..recording.worker.messages import VERBS
from .strictness import Change, went
from .version import Version


def replay_changes(old: Version, new: Version) -> Iterator[Change]:
    was, now = (version.recipe.keys.replay if version.recipe else None for version in (old, new))
    if was and now:
        yield from _keys(was, now)
        yield from _calls(old, new)
        yield from _edited_functions(
            old, new, [spec for spec in now.functions if spec in was.functions]
        )
        yield from _broken_by_the_code(old, new)
    elif was or now:
        yield Change(not now, f"The gate {'now' if now else 'no longer'} runs the app's code")


def _keys(old: ReplayKeys, new: ReplayKeys) -> Iterator[Change]:
    lists = [
        ("ignore", "hides", old.ignore, new.ignore),
        ("ignore_in_outputs", "hides", old.ignore_in_outputs, new.ignore_in_outputs),
        ("mute", "drops what is sent to", old.mute, new.mute),
        ("functions", "keeps a gate from running", old.functions, new.functions),
        *(
            ("allow", f"lets the app {verb}", getattr(old.allow, kind), getattr(new.allow, kind))
            for kind, verb in VERBS.items()
        ),
    ]
    for key, does, was, now in lists:
        if added := [entry for entry in now if entry not in was]:
            yield Change(True, f"The recipe's `{key}` now {does} {some(added)}")
        if removed := [entry for entry in was if entry not in now]:
            yield Change(False, f"The recipe's `{key}` no longer {does} {some(removed)}")
    if added := [host for host in new.hosts if host not in old.hosts]:
        yield Change(False, f"The recipe's `hosts` now has {some(added)}")
    if removed := [host for host in old.hosts if host not in new.hosts]:
        yield Change(True, f"The recipe's `hosts` no longer has {some(removed)}")
    # Stored replies of one address would stand for another's, a service that is no longer listed
    # is no longer seen, and a variable can switch the app.
    for key, before, after in (("services", old.services, new.services), ("env", old.env, new.env)):
        for name in sorted(before | after):
            if before.get(name) != after.get(name):
                words = went(f"{key}.{name}", before.get(name), after.get(name))
                yield Change(key == "env" or name in before, f"The recipe's {words}")


def _calls(old: Version, new: Version) -> Iterator[Change]:
    known = {call.origin for case in old.calls.values() for call in case.calls}
    calls = [call for case in new.calls.values() for call in case.calls if call.origin not in known]
    for words in (
        *vanished_calls(old.calls, new.calls),
        *changed_arguments(old.calls, new.calls),
        *lost_credentials(old.calls, new.calls),
        *other_servers(calls),
    ):
        yield Change(True, f"Calls: {mask(words)}")


def _edited_functions(old: Version, new: Version, specs: list[str]) -> Iterator[Change]:
    assert old.recipe and new.recipe
    for spec in specs:
        if code_of_function(spec, old.recipe.folder) != code_of_function(spec, new.recipe.folder):
            yield Change(True, f"{spec} is edited, and no gate runs it, as it is under `functions`")


def _broken_by_the_code(old: Version, new: Version) -> Iterator[Change]:
    earlier = [
        EarlierCase(case)
        for name, case in old.cases.items()
        if name in old.calls and name in new.calls and case != new.cases.get(name)
        if not has_a_new_reply(old.calls[name].calls, new.calls[name].calls)
    ]
    for check, failures in regressions(new.checks, new.cases.values(), earlier).items():
        cases = f"{count(len(failures), 'case')} ({some((f.case for f in failures), 20)})"
        yield Change(
            True,
            f"Check {check} newly fails {cases} on the same replies, so the code did it and not chance",
        )
