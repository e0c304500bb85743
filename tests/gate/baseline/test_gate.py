"""A gate with `baseline: true`, and the commands `accept` and `diff` on it."""

import json
import random
from pathlib import Path
from xml.etree import ElementTree

import pytest

import llmgate_nb as lg

from support import numbered, read_lines, run, write, write_cases, write_gate

CHECK = {"id": "ok", "type": "equals", "value": "yes", "baseline": True}
FILE = Path("app.baseline.jsonl")
TODAY = [4] * 16 + [0, 1, 2, 3]


def rows(passes, samples=4, **columns):
    """Input n passes `passes[n]` of its samples."""
    return [
        {
            "id": f"q{n:02}#{k}",
            "group": f"q{n:02}",
            "input": f"Question {n}",
            "output": "yes" if k < passed else "no",
            **columns,
        }
        for n, passed in enumerate(passes)
        for k in range(samples)
    ]


@pytest.fixture
def accepted(capsys):
    def accept(cases=None, checks=CHECK, name="app.gate.yaml"):
        path = write_gate(checks, cases or rows(TODAY), name=name)
        code, said = run(capsys, "accept", path)
        assert code == 0, said
        return path

    return accept


def then(cases, **options):
    write_cases(cases)
    return lg.run_gate("app.gate.yaml", **options)


def test_accept_writes_each_inputs_counts_and_leaves_the_gate_file_alone(capsys):
    before = Path(write_gate(CHECK, rows(TODAY))).read_text()
    assert run(capsys, "accept", "app.gate.yaml")[0] == 0
    head, check, *inputs = read_lines(FILE)
    assert (head, check["check"]) == ({"format": 1}, "ok")
    assert [(line["input"], line["passed"], line["of"]) for line in inputs] == [
        (f"q{n:02}", passed, 4) for n, passed in enumerate(TODAY)
    ]
    assert Path("app.gate.yaml").read_text() == before
    assert "nothing to accept" in run(capsys, "accept", "app.gate.yaml")[1]


def test_a_few_broken_inputs_are_red_though_the_total_is_no_worse(accepted):
    accepted(rows([4] * 8 + [0] * 12))
    verdict = then(rows([0, 0, 1] + [4] * 5 + [1] * 12))
    [result] = verdict.checks
    assert (verdict.exit_code, result.passed, result.failed, result.known) == (1, 33, 47, 36)
    assert [(f.case, f.reason.partition(":")[0]) for f in result.failures] == [
        ("q00#0", "input q00 passed 4 of 4, now 0 of 4"),
        ("q01#0", "input q01 passed 4 of 4, now 0 of 4"),
        ("q02#1", "input q02 passed 4 of 4, now 1 of 4"),
    ]
    assert "3 inputs got worse, more than chance explains" in str(verdict)
    assert "llmgate-nb accept app.gate.yaml" in str(verdict)
    assert "more;" not in str(verdict)


def test_a_drop_that_chance_explains_is_green_and_is_still_shown(accepted):
    accepted()
    verdict = then(rows([3] + [4] * 15 + [1, 0, 3, 2]))
    assert verdict
    assert "3 inputs got worse, which chance can explain" in str(verdict)
    assert "q00 (4 of 4, now 3 of 4)" in str(verdict)


@pytest.mark.parametrize(("broken", "status"), [(6, "pass"), (7, "fail")])
def test_with_no_groups_each_case_is_an_input(accepted, broken, status):
    accepted(numbered(*["yes"] * 20, "no"))
    assert then(numbered(*["no"] * broken, *["yes"] * (20 - broken), "no")).status == status


@pytest.mark.parametrize(
    ("other", "status"),
    [({}, "fail"), ({"baseline": True}, "pass"), ({"min_pass_rate": 0.5}, "pass")],
)
def test_floors_and_baselines_share_the_false_alarms(accepted, other, status):
    # Seven broken inputs have p = 1/128, which is below 0.9% and above half of that.
    accepted(numbered(*["yes"] * 20), [CHECK, {"type": "length", "max": 9} | other])
    assert then(numbered(*["no"] * 7, *["yes"] * 13)).status == status


@pytest.mark.parametrize("samples", [2, 7])
def test_the_new_recording_may_have_another_number_of_samples(accepted, samples):
    accepted()
    same = [samples] * 16 + [0, 0, 1, 2]
    assert then(rows(same, samples))
    [failure, *_] = then(rows([0] * 4 + same[4:], samples)).checks[0].failures
    assert failure.reason.startswith(f"input q00 passed 4 of 4, now 0 of {samples}")


def test_when_narrows_the_baseline_to_the_inputs_that_it_applies_to(accepted):
    def two_languages(english, german):
        return rows(english + german, lang="en")[:40] + rows(english + german, lang="de")[40:]

    accepted(two_languages([4] * 10, [4] * 10), CHECK | {"when": {"lang": "en"}})
    assert len(read_lines(FILE)) == 12
    assert then(two_languages([4] * 10, [0] * 10))
    assert then(two_languages([0] * 2 + [4] * 8, [4] * 10)).status == "fail"


def test_jobs_and_the_order_of_the_cases_change_nothing(accepted):
    # Rows this long fill several blocks, so an input's samples are counted in different processes.
    accepted(rows(TODAY, note="x" * 40_000))
    cases = rows([0, 1, 0, *TODAY[3:]], note="x" * 40_000)
    alone = then(cases, failures="alone.jsonl")
    random.Random(1).shuffle(cases)
    shared = then(cases, jobs=2, failures="shared.jsonl")
    assert alone.status == "fail"
    assert shared.to_json() == alone.to_json()
    assert read_lines("shared.jsonl") == read_lines("alone.jsonl")


def test_the_digest_takes_in_the_baseline(accepted):
    digest = lg.run_gate(accepted()).digest
    write(FILE, FILE.read_text().replace('"passed":1', '"passed":0'))
    assert lg.run_gate("app.gate.yaml").digest != digest


def test_reports_count_the_inputs_that_got_worse(accepted, capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    accepted(rows([2] * 120 + [0] * 5, 2))
    write_cases(rows([0] * 125, 2))
    code, said = run(capsys, "gate", "app.gate.yaml", "--junit", "j.xml", "--failures", "f.jsonl")
    assert code == 1
    assert "and 115 more" in said
    assert "and 110 more" in Path("summary.md").read_text()
    assert len(read_lines("f.jsonl")) == 120
    [failure] = ElementTree.parse("j.xml").iter("failure")
    assert "input q00 passed 2 of 2, now 0 of 2" in failure.text


def test_a_report_is_not_written_over_the_baseline(accepted):
    assert "this run reads" in lg.run_gate(accepted(), failures=FILE).error
    assert lg.run_gate("app.gate.yaml")


def test_with_no_file_there_is_no_answer():
    error = lg.run_gate(write_gate(CHECK, rows([4] * 20))).error
    assert error == (
        "check `ok`: app.baseline.jsonl is missing or empty. Run: llmgate-nb accept app.gate.yaml"
    )


@pytest.mark.parametrize(
    ("cases", "cause"),
    [
        (rows([*TODAY, 4]), "new: q20"),
        (rows(TODAY[:-1]), "gone: q19"),
        ([rows(TODAY)[0] | {"input": "Easier"}, *rows(TODAY)[1:]], "edited: q00"),
        (rows(TODAY, expected="x")[:4] + rows(TODAY)[4:], "edited: q00"),
    ],
)
def test_other_inputs_have_no_answer_until_they_are_accepted(accepted, capsys, cases, cause):
    accepted()
    assert cause in then(cases).error
    assert run(capsys, "accept", "app.gate.yaml")[0] == 0


def test_the_column_that_holds_a_checks_value_is_part_of_the_input(accepted):
    check = {"type": "equals", "value_from": "wanted", "baseline": True}
    accepted(rows(TODAY, wanted="yes"), check)
    assert "`wanted` edited: q00" in then(rows(TODAY, wanted="no")).error


def test_so_is_a_column_of_which_the_check_takes_a_part(accepted):
    check = {"type": "equals", "value_from": "gold.word", "baseline": True}
    accepted(rows(TODAY, gold={"word": "yes"}), check)
    assert "`gold.word` edited: q00" in then(rows(TODAY, gold={"word": "no"})).error


def test_what_the_app_retrieves_is_not_part_of_the_input(accepted):
    accepted(rows(TODAY, contexts=["One passage."], latency_ms=5))
    assert then(rows(TODAY, contexts=["Another."], latency_ms=9))


@pytest.mark.parametrize(
    ("checks", "more_inputs", "name"),
    [
        (CHECK, [4], "ok"),
        (CHECK | {"ignore_case": True}, [], "ok"),
        (CHECK | {"id": "renamed"}, [], "renamed"),
        ([CHECK, {"id": "new", "type": "length", "max": 9, "baseline": True}], [], "ok"),
    ],
)
def test_a_regression_that_comes_with_another_reason_to_accept_is_taken_only_by_name(
    accepted, capsys, checks, more_inputs, name
):
    accepted()
    write_gate(checks)
    verdict = then(rows([0, 0, 0, *TODAY[3:], *more_inputs]))
    assert verdict.exit_code == 1
    assert "3 inputs got worse, more than chance explains" in str(verdict)
    code, said = run(capsys, "accept", "app.gate.yaml")
    assert (code, f"add --check {name}" in said) == (1, True)
    assert run(capsys, "accept", "app.gate.yaml", "--check", name)[0] == 0


def test_a_failing_check_comes_before_a_baseline_that_is_out_of_date(accepted):
    accepted(checks=[CHECK, {"type": "length", "max": 3}])
    verdict = then([*rows(TODAY), {"id": "new", "output": "Too long"}])
    assert (verdict.exit_code, "broke 1 check" in str(verdict)) == (1, True)


@pytest.mark.parametrize(
    ("edit", "cause"), [({"ignore_case": True}, "it was edited"), ({"id": "b"}, "no counts for it")]
)
def test_counts_hold_only_for_the_check_that_gave_them(accepted, edit, cause):
    accepted()
    assert lg.run_gate(write_gate(CHECK | {"why": "It matters.", "min_cases": 5}))
    assert cause in lg.run_gate(write_gate(CHECK | edit)).error


@pytest.mark.parametrize("cases", [numbered(*["yes"] * 6, *["no"] * 50), rows([0] * 50)])
def test_a_baseline_that_could_never_fail_is_not_accepted(capsys, cases):
    code, said = run(capsys, "accept", write_gate(CHECK, cases))
    assert (code, FILE.exists()) == (2, False)
    assert "too few for it to fail" in said


def test_fewer_samples_can_leave_too_little_to_fail(accepted):
    accepted(rows([4, 4]))
    assert "too few for it to fail" in then(rows([1, 1], 1)).error


def test_cases_with_no_ids_cannot_have_a_baseline(capsys):
    code, said = run(capsys, "accept", write_gate(CHECK, [{"output": "yes"}] * 20))
    assert code == 2
    assert "give the cases an `id` or a `group`" in said


def test_a_crash_is_red_even_on_an_input_that_always_failed_and_is_not_accepted(accepted, capsys):
    accepted()
    before, cases = FILE.read_text(), rows(TODAY)
    cases[16 * 4]["output"] = None
    verdict = then(cases)
    assert (verdict.exit_code, [f.case for f in verdict.checks[0].failures]) == (1, ["q16#0"])
    code, said = run(capsys, "accept", "app.gate.yaml")
    assert (code, FILE.read_text()) == (1, before)
    assert "the app crashed on q16#0" in said


@pytest.mark.parametrize(
    "check",
    [
        {"type": "no-leak", "baseline": True},
        CHECK | {"leak": True},
        CHECK | {"min_pass_rate": 0.5},
        CHECK | {"known_failures": ["q00"]},
    ],
)
def test_a_baseline_goes_with_no_leak_floor_or_known_failure(check):
    assert "`baseline`" in lg.run_gate(write_gate(check, rows(TODAY))).error


def test_a_single_output_is_never_excused():
    with pytest.raises(AssertionError):
        lg.assert_passes("no", lg.checks.Equals(value="yes", baseline=True))


def test_the_file_reads_the_same_with_a_bom_windows_line_ends_and_its_rows_reordered(accepted):
    clean = lg.run_gate(accepted()).to_json()
    head, *lines = FILE.read_text().splitlines()
    write(FILE, "\ufeff" + "\r\n".join([head, "", *reversed(lines)]))
    assert lg.run_gate("app.gate.yaml").to_json() == clean


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('{"format":1}', '{"format":2}', "upgrade llmgate-nb"),
        ('{"format":1}\n', "", "jsonl:1: "),
        ('"passed":3', '"passed":5', "jsonl:22: "),
        ('"passed":3,', "", "jsonl:22: "),
        ('"passed":3', '"passed":true', "jsonl:22: "),
        ('"q19"', '"q18"', "input q18 is repeated"),
        ('{"format":1}', '{"format":1}\n<<<<<<< HEAD', "a merge conflict"),
    ],
)
def test_a_damaged_file_is_an_error_and_accept_keeps_it(accepted, capsys, old, new, cause):
    accepted()
    write(FILE, damaged := FILE.read_text().replace(old, new))
    assert cause in lg.run_gate("app.gate.yaml").error
    assert run(capsys, "accept", "app.gate.yaml")[0] == 2
    assert FILE.read_text() == damaged


def test_accepting_one_check_keeps_the_others_counts(accepted, capsys):
    accepted(checks=[CHECK, CHECK | {"id": "twin"}])
    write_cases(rows([0, 0, 0, *TODAY[3:]]))
    code, said = run(capsys, "accept", "app.gate.yaml", "--check", "twin")
    assert "q00 (4 of 4, now 0 of 4)" in said
    assert (code, [c.status for c in lg.run_gate("app.gate.yaml").checks]) == (1, ["fail", "pass"])


@pytest.mark.parametrize(
    ("cases", "code", "words"),
    [
        (
            rows([4] * 16 + [0, 0, 2, 3]),
            1,
            "q17 (1 of 4, now 0 of 4)",
        ),
        (rows([*TODAY, 1]), 1, "1 new or edited input: q20 (passes 1 of 4)"),
        (rows([1] * 20, 1), 1, "fewer samples"),
        (rows([*TODAY, 4]), 0, "adds 1 input with no failure"),
        (rows([4] * 17 + [1, 2, 3]), 0, "asks more of 1 input: q16"),
    ],
)
def test_diff_shows_what_the_baseline_now_excuses(accepted, capsys, cases, code, words):
    for folder, recorded in (("old", rows(TODAY)), ("new", cases)):
        write_cases(recorded, f"{folder}/cases.jsonl")
        accepted(name=f"{folder}/app.gate.yaml")
    found, said = run(capsys, "diff", "old/app.gate.yaml", "new/app.gate.yaml")
    assert (found, words in said) == (code, True), said


def test_diff_calls_a_new_baseline_weaker_and_its_removal_stricter(accepted, capsys):
    accepted()
    write_gate(CHECK | {"baseline": False}, name="strict.gate.yaml")
    assert run(capsys, "diff", "strict.gate.yaml", "app.gate.yaml")[0] == 1
    assert run(capsys, "diff", "app.gate.yaml", "strict.gate.yaml")[0] == 0


def test_names_stay_text_in_the_file(accepted):
    names = ['a"b', "line\nbreak", "\u2028", "é", "007", "=1+1", "<<<<<<< x", "null"]
    assert lg.run_gate(accepted([{"id": f"-{name}-", "output": "yes"} for name in names]))
    stored = [json.loads(line).get("input") for line in FILE.read_bytes().split(b"\n")[2:-1]]
    assert stored == sorted(f"-{name}-" for name in names)


def test_diff_calls_it_weaker_if_a_new_floor_turns_a_red_baseline_green(accepted, capsys):
    accepted(numbered(*["yes"] * 20))
    write_cases(numbered(*["no"] * 7, *["yes"] * 13))
    write_gate([CHECK, {"type": "length", "max": 9, "min_pass_rate": 0.5}], name="new.gate.yaml")
    write("new.baseline.jsonl", FILE.read_text())
    code, said = run(capsys, "diff", "app.gate.yaml", "new.gate.yaml")
    assert (code, "Check ok passes only because more floors" in said) == (1, True)


def test_diff_reviews_the_change_that_repairs_a_baseline(accepted, capsys):
    accepted(), accepted(name="new.gate.yaml")
    write(FILE, "Damaged")
    assert "its baseline excuses" in run(capsys, "diff", "app.gate.yaml", "new.gate.yaml")[1]


def test_accepting_another_check_keeps_the_counts_of_one_that_was_renamed(accepted, capsys):
    accepted()
    before = FILE.read_text()
    write_gate([CHECK | {"id": "renamed"}, {"type": "length", "max": 9}])
    run(capsys, "accept", "app.gate.yaml", "--check", "length")
    assert FILE.read_text() == before


def test_an_edit_to_a_python_checks_module_outdates_its_counts(accepted):
    code = "import llmgate_nb as lg\n@lg.checks.function\ndef ok(case): return {}\n"
    write("mine.py", code.format("case.output == 'yes'"))
    assert lg.run_gate(accepted(checks={"type": "python", "value": "mine:ok", "baseline": True}))
    write("mine.py", code.format("True"))
    assert "it was edited" in lg.run_gate("app.gate.yaml").error


def test_when_may_not_name_a_column_that_the_app_fills(capsys):
    cases = [row | {"route": "ab"[n % 3 == 0]} for n, row in enumerate(rows(TODAY))]
    code, said = run(capsys, "accept", write_gate(CHECK | {"when": {"route": "a"}}, cases))
    assert (code, "differs between samples of input q00" in said) == (2, True)


def test_an_edit_to_a_python_checks_helper_outdates_its_baseline(capsys):
    write("limit.py", "MOST = 99")
    write(
        "limited.py",
        "import limit, llmgate_nb as lg\n"
        "@lg.checks.function\ndef short(case): return len(case.output) < limit.MOST",
    )
    check = {"type": "python", "value": "limited:short", "baseline": True}
    gate = write_gate(check, [{"id": f"t{n}", "output": "Hi"} for n in range(12)])
    assert run(capsys, "accept", gate)[0] == run(capsys, "gate", gate)[0] == 0
    write("limit.py", "MOST = 9999")
    code, said = run(capsys, "gate", gate)
    assert (code, "it was edited after its counts" in said) == (2, True)


def in_topics(passes, *, marked=True):
    """Five inputs share each group."""
    return [
        row | {"group": f"topic {n // 20}"} | ({"sample_of": row["group"]} if marked else {})
        for n, row in enumerate(rows(passes))
    ]


def test_the_inputs_of_one_group_are_counted_apart(accepted):
    accepted(in_topics(TODAY))
    assert [line["input"] for line in read_lines(FILE)[2:]] == [f"q{n:02}" for n in range(20)]
    assert then(in_topics([0, 0, 0, *TODAY[3:]])).exit_code == 1


def test_a_baseline_that_counts_whole_groups_keeps_its_meaning(accepted):
    accepted(in_topics(TODAY, marked=False))
    assert then(in_topics(TODAY)).exit_code == 0
    verdict = then(in_topics([0] * 5 + TODAY[5:]))
    assert verdict.exit_code == 1
    assert "input topic 0 passed 20 of 20, now 0 of 20" in str(verdict)


def test_a_baseline_that_lists_each_sample_keeps_its_meaning(accepted):
    alone = [row | {"group": None} for row in rows(TODAY)]
    accepted(alone)
    assert then([row | {"sample_of": row["id"][:3]} for row in alone]).exit_code == 0
