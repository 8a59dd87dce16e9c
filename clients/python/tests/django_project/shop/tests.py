import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from unittest.mock import patch

from django.db import OperationalError, connection, transaction
from django.test import Client, TestCase, TransactionTestCase

import mylock.django
from mylock.django import atomic
from shop.models import Charge, Order


def is_taken(name):
    return mylock.django.client().lock(name).locked()


class InTestCase(TestCase):
    @classmethod
    def setUpTestData(cls):
        with atomic("order/7"):
            Order.objects.create(id=7)

    def test_the_view_pays_once(self):
        for _ in range(2):
            self.assertContains(self.client.post("/pay/7"), "Paid")
        self.assertEqual(Charge.objects.count(), 1)

    def test_the_view_reports_a_busy_order(self):
        with mylock.django.client().lock("order/7"):
            self.assertEqual(self.client.post("/pay/7").status_code, 409)

    def test_a_rollback_releases(self):
        with self.assertRaises(KeyError), atomic("order/7", timeout=0), atomic("order/7", timeout=0):
            Order.objects.get().charge()
            raise KeyError
        self.assertEqual(Charge.objects.count(), 0)
        self.assertFalse(is_taken("order/7"))


class InRealTransactions(TransactionTestCase):
    def setUp(self):
        self.order = Order.objects.create()

    def test_requests_at_once_pay_once(self):
        def post(order):
            with closing(connection):
                return Client().post(f"/pay/{order.id}").status_code

        for atomic_requests in (False, True):
            order = Order.objects.create()
            with (
                patch.dict(connection.settings_dict, ATOMIC_REQUESTS=atomic_requests),
                ThreadPoolExecutor(4) as threads,
            ):
                self.assertLessEqual(set(threads.map(post, [order] * 8)), {200, 409})
            self.assertEqual(order.charge_set.count(), 1)
            self.assertFalse(is_taken(f"order/{order.id}"))

    def test_g4_the_block_is_fenced_and_a_loss_after_that_is_no_error(self):
        locks = mylock.django.client()
        with atomic("a", "b") as held:
            self.order.charge()
            # Ends the lock behind the block's back, so that only the fence keeps it.
            held._sender.post(held._sender.engine.lease_lost, "expired")
            self.assertFalse(locks.lock("b").acquire(timeout=0.3))
            self.assertFalse(held.is_held)
        self.assertEqual(Charge.objects.count(), 1)
        with locks.lock("b", timeout=30):
            pass

    def test_an_outer_transaction_keeps_the_lock_until_it_ends(self):
        @atomic("a", timeout=0)
        def charge(fails):
            self.order.charge()
            if fails:
                raise KeyError

        for end, charges in ((KeyError, 0), (connection.close, 0), (int, 1)):
            with suppress(KeyError), transaction.atomic():
                self.assertEqual(Charge.objects.count(), 0)
                with suppress(KeyError), transaction.atomic():
                    charge(fails=True)
                charge(fails=False)
                self.assertTrue(is_taken("a"))
                if isinstance(end(), KeyError):
                    raise KeyError
            if end == connection.close:
                # A close does not wait for the server to end the fenced transaction.
                with mylock.django.client().lock("a", timeout=30):
                    pass
            self.assertFalse(is_taken("a"))
            self.assertEqual(Charge.objects.count(), charges)

    def test_a_recorded_run_is_ok_only_if_it_commits(self):
        recorded = atomic("recorded", record=True)
        recorded(int)()
        self.assertRaises(SystemExit, recorded(sys.exit), 0)
        for raised in (KeyError, KeyboardInterrupt):
            with self.assertRaises(raised), recorded:
                raise raised
        with recorded:
            transaction.set_rollback(True)
        for is_undone in (False, True):
            with transaction.atomic():
                recorded(int)()
                transaction.set_rollback(is_undone)
        with connection.cursor() as cursor:
            cursor.execute("SELECT outcome FROM mylock_history WHERE name = 'recorded' ORDER BY token")
            outcomes = [outcome for (outcome,) in cursor.fetchall()]
        self.assertEqual(outcomes, ["ok", "failed", "failed", "stopped", "failed", "ok", "failed"])

    def test_a_commit_hook_finds_the_lock_free(self):
        seen = []
        with transaction.atomic(), atomic("a"), atomic("a"):
            transaction.on_commit(lambda: seen.append(is_taken("a")))
        self.assertEqual(seen, [False])

    def test_g4_a_refused_fence_rolls_the_outer_transaction_back(self):
        with connection.cursor() as cursor:
            cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        self.addCleanup(connection.close)
        with transaction.atomic():
            Order.objects.get().charge()
            with self.assertRaisesRegex(mylock.Lost, "READ COMMITTED"), transaction.atomic(), atomic("a"):
                self.fail("entered")
            self.assertRaises(transaction.TransactionManagementError, self.order.charge)
        self.assertEqual(Charge.objects.count(), 0)
        self.assertFalse(is_taken("a"))

    def test_names_may_overlap_in_one_transaction(self):
        with transaction.atomic():
            for names in ("ab", "b", "bc", "ca"):
                with atomic(*names, timeout=0):
                    self.order.charge()
            self.assertTrue(all(map(is_taken, "abc")))
        self.assertFalse(any(map(is_taken, "abc")))

    def test_a_name_that_is_entered_again_has_its_own_token(self):
        rlock = mylock.django.client().rlock("b")
        with transaction.atomic(), atomic("a", "b") as both:
            rlock.acquire()
            with atomic("b") as one:
                self.assertEqual(one.token, both.tokens["b"])
            rlock.release()
        self.assertFalse(is_taken("b"))

    def test_g4_nothing_commits_once_the_fenced_transaction_has_ended(self):
        with self.assertRaises(OperationalError), atomic("a"), connection.cursor() as cursor:
            # As a deadlock does.
            cursor.execute("ROLLBACK")
            self.order.charge()
        self.assertEqual(Charge.objects.count(), 0)

    def test_other_ends_of_the_outer_transaction_release_too(self):
        with transaction.atomic(), atomic("a"):
            connection.close()
        with self.assertRaises(mylock.Error), transaction.atomic():
            connection.close()
            atomic("b").__enter__()
        transaction.set_autocommit(False)
        with atomic("c"):
            pass
        transaction.set_autocommit(True)
        self.assertFalse(any(map(is_taken, "abc")))

    def test_work_that_would_run_after_the_release_is_not_decorated(self):
        async def coroutine():
            pass

        def generator():
            yield

        for function in (coroutine, generator):
            self.assertRaises(TypeError, atomic("a"), function)
        self.assertRaises(TypeError, atomic, generator)

    def test_a_fence_needs_a_transaction(self):
        with mylock.django.client().lock("a") as held:
            self.assertRaisesRegex(ValueError, "autocommit", held.fence, connection)
            with transaction.atomic():
                held.fence(connection)
