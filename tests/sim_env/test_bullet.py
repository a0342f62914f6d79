import gc
import subprocess
import sys

import pytest

from sim_env.bullet import Client, library
from spinspace import InputError


def test_closing_twice_or_collecting_spares_the_client_that_reuses_the_id():
    gc.collect()
    first = Client()
    number = first.id
    first.getNumBodies()
    first.close()
    with Client() as second:
        assert second.id == number
        first.close()
        with pytest.raises(InputError, match="closed"):
            first.getNumBodies()
        del first
        gc.collect()
        assert second.getNumBodies() == 0


def test_a_dropped_client_disconnects_at_once():
    number = Client().id
    assert not library().isConnected(number)


def test_a_users_world_is_borrowed_in_any_form_and_never_disconnected():
    bullet = library()
    from pybullet_utils.bullet_client import BulletClient

    with Client() as ours:
        theirs = BulletClient(bullet.DIRECT)
        theirs.createMultiBody(1)
        for form in (theirs, theirs._client):
            with Client.borrow(form) as borrowed:
                assert borrowed.getNumBodies() == 1
        assert ours.getNumBodies() == 0
        borrowed = Client.borrow(theirs)
        theirs.disconnect()
        assert not borrowed.is_open


@pytest.mark.parametrize(
    ("client", "cause"), [(900, "closed"), (-1, "closed"), ("one", "not str"), (None, "not None")]
)
def test_what_is_no_open_client_is_refused(client, cause):
    with pytest.raises(InputError, match=cause):
        Client.borrow(client)


def test_an_absent_pybullet_is_named():
    code = "import sys; sys.modules['pybullet'] = None; from sim_env.bullet import Client; Client()"
    assert (
        "pip install pybullet"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_calls_that_name_no_client_reach_the_users_world_even_if_ours_came_first():
    code = """
from sim_env.bullet import Client, library
ours, pybullet = Client(), library()
pybullet.connect(pybullet.DIRECT)
pybullet.createMultiBody(1)
print(ours.getNumBodies(), Client.borrow(pybullet).getNumBodies())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "0 1\n"
