import pytest

from extproc.store import tables, tokens


def test_a_token_works_until_it_is_revoked_and_is_never_stored(store):
    token, secret = tokens.create(store, "owner", "ops", "on call")
    other, _ = tokens.create(store, tokens.Role.ADMIN)
    assert tokens.look_up(store, secret) == token
    assert tokens.list_all(store) == [token, other]
    with store.read() as connection:
        stored = connection.execute(tables.tokens.select()).all()
    assert secret not in repr(stored)
    for wrong in ("", token.id, stored[0].digest, secret + "\0", "\ud800"):
        assert tokens.look_up(store, wrong) is None

    assert tokens.revoke(store, token.id)
    assert not tokens.revoke(store, token.id)
    assert tokens.look_up(store, secret) is None


def test_a_token_needs_a_known_role_and_a_subject(store):
    for role, subject in (("root", "kim"), ("user", ""), ("owner", "")):
        with pytest.raises(ValueError):
            tokens.create(store, role, subject)
    assert tokens.list_all(store) == []
