import time

from extproc.cli.main import main
from tests.support.limits import Room, stopped_by


def test_it_closes_the_breaker(store, store_url, capsys):
    room = Room(store)
    room.now = time.time()
    assert [stopped_by(room.agent("x")) for _ in range(3)][-1] == "repetition"
    for where, said in (("other", "No breaker was open."), ("room", "Closed 1 breaker.")):
        assert main(["reset-guard", "--agent", "a", "--conversation", where, "--store", store_url]) == 0
        assert capsys.readouterr().out.startswith(said)
    assert stopped_by(room.agent("x")) is None
