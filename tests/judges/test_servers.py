"""A judge with no `base_url` asks the server that the environment names."""

import pytest

import llmgate_nb as lg

from endpoint import Endpoint, completion, verdict

ROWS = [{"id": "a", "output": "Hello"}]


@pytest.fixture
def strict():
    with Endpoint() as server:
        server.script(verdict("fail"))
        yield server


def rubric(name="kind"):
    return lg.judges.Rubric(name, "It is kind.", model="m")


def scores():
    return {row["judge"]: row["score"] for row in lg.Study("study", ROWS).judgements()}


def judge_at(server, monkeypatch, judge):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    return lg.Study("study", ROWS).judge(judge)[judge.id].new


def test_each_server_is_asked_once_and_the_last_one_shows(endpoint, strict, monkeypatch):
    for server, new, score in ((endpoint, 1, 1), (strict, 1, 0), (endpoint, 0, 1), (strict, 0, 0)):
        assert judge_at(server, monkeypatch, rubric()) == new
        assert scores() == {"kind": score}


def test_twins_at_two_servers_keep_their_own_scores_with_no_variable(endpoint, strict, monkeypatch):
    judge_at(endpoint, monkeypatch, rubric("first"))
    judge_at(strict, monkeypatch, rubric("second"))
    monkeypatch.delenv("OPENAI_BASE_URL")
    run = lg.Study("study", ROWS).judge(rubric("first"), rubric("second"))
    assert [each.new for each in run] == [0, 0]
    assert scores() == {"first": 1, "second": 0}


def test_openai_is_another_server_and_a_dry_run_hides_nothing(endpoint, monkeypatch):
    judge_at(endpoint, monkeypatch, rubric())
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-unused")
    assert lg.Study("study", ROWS).judge(rubric(), max_calls=0)["kind"].left == 1
    assert scores() == {"kind": 1}


def test_another_server_is_asked_for_its_own_proposals(endpoint, strict, monkeypatch):
    endpoint.script(completion({"checks": [{"quote": "JSON only", "type": "is-json"}]}))
    strict.script(completion({"checks": []}))
    for server, proposed in ((endpoint, 1), (strict, 0), (endpoint, 1)):
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert len(lg.Study("study", ROWS).propose("Reply with JSON only.", model="m")) == proposed
    assert len(endpoint.requests) == len(strict.requests) == 1


def test_a_redirect_is_no_retry(endpoint, strict):
    endpoint.script((307, {}, {"location": f"{strict.url}/chat/completions"}))
    judge = lg.judges.Rubric("kind", "It is kind.", model="m", base_url=endpoint.url)
    lg.Study("study", ROWS).judge(judge, max_calls=1)
    assert scores() == {"kind": 0}
