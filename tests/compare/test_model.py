"""The simulation, against queueing theory and against cases small enough to work out."""

from tool import CompareTest, output, result, results


def fates(row):
    return tuple(row[name] for name in ("completed", "refused", "expired", "late"))


class Theory(CompareTest):
    def test_erlang_c(self):
        row = result("--rate 30/s --service 100ms --duration 20000s --limiter fifo:4")
        self.assert_near(row["wait_ms"]["mean"], 50.94, 0.03)
        # P(wait > t) = 0.5094 exp(-10 t), so 1% wait over 393 ms.
        self.assert_near(row["wait_ms"]["p99"], 393.1, 0.05)

    def test_erlang_b_whatever_the_distribution(self):
        for costs in ("exponential", "constant", "uniform", "lognormal"):
            with self.subTest(costs):
                row = result("--rate 30/s --service 100ms --duration 2000s --capacity 4 "
                             "--overload refuse --limiter none --distribution", costs)
                self.assert_near(row["refused"] / row["offered"], 0.2061, 0.03)

    def test_a_slowing_backend_is_a_processor_sharing_queue(self):
        row = result("--rate 50/s --service 10ms --distribution constant --duration 2000s "
                     "--capacity 1 --limiter none")
        self.assert_near(row["latency_ms"]["mean"], 10 / (1 - 0.5), 0.03)

    def test_pareto_median(self):
        row = result("--batch 50000 --service 30ms --distribution pareto --limiter none")
        self.assert_near(row["latency_ms"]["p50"], 10 * 2 ** (1 / 1.5), 0.02)

    def test_bursts_add_their_share(self):
        row = result("--rate 100/s --duration 10s --arrivals even --bursts 5s:1s:6 --limiter none")
        self.assertEqual(row["offered"], 2 * (400 + 600))


class WorkedCases(CompareTest):
    def play(self, rows, words):
        return result(words, "--trace", self.file("arrival,duration,key,weight\n" + rows))

    def test_order_of_service(self):
        rows = "0,10\n1,4\n2,1\n"
        self.assertEqual(self.play(rows, "--limiter fifo:1")["wait_ms"]["mean"], 7000)  # 0, 9, 12
        self.assertEqual(self.play(rows, "--limiter lifo:1")["wait_ms"]["mean"], 6000)  # 0, 10, 8

    def test_without_a_capacity_nothing_slows_and_without_a_deadline_nothing_expires(self):
        self.assertEqual(self.play("0,3\n" * 50, "--limiter none")["latency_ms"]["max"], 3000)
        self.assertEqual(fates(self.play("0,3000\n" * 50, "--limiter fifo:1")), (50, 0, 0, 0))

    def test_a_deadline_counts_from_arrival_and_empties_the_queue(self):
        # The second starts at 2 and ends late at 6. The third leaves at 4. The last runs 6 to 7.
        row = self.play("0,2\n0.5,4\n1,100\n5,1\n", "--limiter fifo:1 --deadline 3s")
        self.assertEqual(fates(row), (2, 0, 1, 1))
        self.assertEqual((row["unfinished"], row["elapsed_s"]), (2, 7))
        self.assertAlmostEqual(row["goodput_per_s"], 2 / 7, places=5)

    def test_those_in_flight_share_the_capacity(self):
        row = self.play("0,1\n0,3\n", "--limiter none --capacity 1")
        self.assertEqual((row["latency_ms"]["p50"], row["latency_ms"]["max"]), (2000, 4000))

    def test_a_change_of_capacity_reaches_those_in_flight(self):
        row = self.play("0,2\n0,2\n", "--limiter none --capacity 2 --capacity-change 1s:1")
        self.assertEqual(row["latency_ms"]["max"], 3000)

    def test_a_refused_request_is_retried(self):
        words = "--limiter none --capacity 1 --overload refuse --backoff 4s"
        self.assertEqual(fates(self.play("0,1\n0,1\n", words)), (1, 1, 0, 0))
        row = self.play("0,1\n0,1\n", words + " --retries 1")
        self.assertEqual((row["completed"], row["retries"], row["backend_refusals"]), (2, 1, 1))
        self.assertGreater(row["wait_ms"]["max"], 2000)

    def test_a_flaky_backend_refuses_its_share_of_calls_at_any_load(self):
        words = "--rate 1000/s --duration 40s --flaky 10% --limiter none --backoff 1ms --retries"
        once, twice = result(words, 0), result(words, 1)
        self.assert_near(once["refused"], 0.1 * once["offered"], 0.05)
        self.assert_near(twice["refused"], 0.01 * twice["offered"], 0.1)

    def test_every_limiter_meets_the_same_luck(self):
        rows = results("--rate 1000/s --flaky 20% --retries 1 --limiter none --limiter lifo:30")
        self.assertEqual(*((row["refused"], row["retries"]) for row in rows))

    def test_recovery_allows_for_flaky_calls_that_no_retry_could_save(self):
        words = "--rate 20000/s --service 1ms --duration 12s --capacity 1 --capacity-change 4s:100 " \
                "--overload refuse --flaky 25% --backoff 1ms --seeds 1 --limiter"
        self.assertIsNotNone(result(words, "none")["recovery_s"])
        # It completes about 80% of arrivals, and with retries nearly all could be.
        held_back = result(words, "rate:21000/s,burst=100,queue=1", "--retries", 2)
        self.assertIsNone(held_back["recovery_s"])

    def test_weights(self):
        row = self.play("0,1,a,2\n0,1,a,1\n0,1,a,3\n", "--limiter fifo:2")
        self.assertEqual((fates(row), row["wait_ms"]["max"]), ((2, 1, 0, 0), 1000))

    def test_a_rate_wakes_the_queue(self):
        self.assertEqual(self.play("0,0\n" * 5, "--limiter rate:2/s")["wait_ms"]["max"], 2000)

    def test_each_key_has_its_own_rate(self):
        rows = "0,0,loud\n" * 5 + "0,0,quiet\n" * 2
        waits = self.play(rows, "--limiter per-key-rate:2/s,burst=2")["wait_ms"]
        self.assertEqual(waits["max"], 1500)
        self.assert_near(waits["mean"], (500 + 1000 + 1500) / 7, 0.01)

    def test_fairness_is_against_the_max_min_share(self):
        rows = "0,1,loud\n" * 4 + "0,1,quiet\n"
        row = self.play(rows, "--limiter fifo:1 --deadline 2s")
        self.assertEqual((row["fairness"], row["worst_key"]), (0.5, "quiet"))
        self.assertEqual(self.play(rows, "--limiter fifo:1")["fairness"], 1)

    def test_recovery(self):
        stuck, shedding = results(
            "--rate 10/s --arrivals even --service 200ms --distribution constant --duration 120s "
            "--capacity 2 --capacity-change 10s:1 --capacity-change 20s:2 --deadline 250ms "
            "--limiter rate:5/s --limiter fifo:2,queue=0")
        self.assertEqual((stuck["recovered"], stuck["recovery_s"]), (False, None))
        self.assertLessEqual(shedding["recovery_s"], 1)

        # With no limit, the work left over from the drop has to be done first.
        row = result("--rate 10/s --arrivals even --service 200ms --distribution constant "
                     "--duration 120s --capacity 3 --capacity-change 10s:1 "
                     "--capacity-change 20s:3 --deadline 250ms --limiter none")
        self.assertAlmostEqual(row["recovery_s"], 10, delta=1)  # 10 s of work, at 1 to spare


class Invariants(CompareTest):
    def test_every_strategy_meets_the_same_arrivals_and_accounts_for_each(self):
        rows = results("--scenario noisy-tenant --duration 1s --overload refuse --retries 1")
        self.assertEqual(len({row["offered"] for row in rows}), 1)
        for row in rows:
            self.assertEqual(row["completed"] + row["refused"] + row["unfinished"], row["offered"])

    def test_every_item_of_a_batch_finishes(self):
        for row in results("--batch 300 --service 50ms --capacity 5 --overload refuse --seeds 1"):
            self.assertEqual(row["completed"], 300, row["limiter"])

    def test_the_seed_decides_the_output(self):
        words = "--scenario api --duration 20s --seed"
        self.assertEqual(output(words, 7), output(words, 7))
        self.assertNotEqual(results(words, 7), results(words, 8))
