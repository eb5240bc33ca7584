"""Tests of the second verifier. Run: python3 verifier/python/hoplog_verify_test.py"""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
import unittest
import zipfile
from pathlib import Path
from unittest import mock

import hoplog_verify

FOLDER = Path(os.environ.get("HOPLOG_VECTORS") or Path(__file__).resolve().parent.parent / "testdata" / "vectors")
VECTORS = {v["name"]: v for v in map(json.loads, (FOLDER / "vectors.jsonl").read_bytes().splitlines())}


def file_of(vector):
    return FOLDER / f"{vector['name']}.hoplog"


def member_of(vector, name):
    with zipfile.ZipFile(file_of(vector)) as bundle:
        return bundle.read(name)


def freezes_events(vector):
    return any(len(rules).to_bytes(8) + rules in member_of(vector, "openings") for rules in hoplog_verify.EVENT_RULES)


def left_to_rules(vector, check, status):
    """Say whether a status may differ from the vector's. Only rules other than a stream's can be the reason.

    They may forbid a hop in its place, refuse an approval whose signature is good, and account for hidden fields.
    The second verifier may also find a fault of form under another check than the rules do.
    """
    if check == "plan" and status == "WEAK":
        return bool(vector["options"].get("allow-withheld"))
    if check in hoplog_verify.RULE_CHECKS:
        return status == "NOT_CHECKED" or status in ("FAIL", "MISSING") and vector["verdict"] != "VALID"
    expected = vector["checks"]
    if (
        expected["lifecycle"] == "FAIL"
        and check in ("signers", "disclosure")
        and expected[check] in ("WEAK", "MISSING")
    ):
        # A broken lifecycle stops the replay, which then vouches for no signer and no hidden field.
        return status != "FAIL"
    if freezes_events(vector):
        return False
    match check, status, expected[check]:
        case "lifecycle", "PASS", "FAIL":
            return "expect-state" not in vector["options"]
        case "lifecycle", "FAIL", "PASS":
            return vector["verdict"] == "INVALID"
        case "signers", _, "WEAK" | "MISSING":
            signed = ("approvals", "mandate", "policy", "receipts")
            return any(expected[name] not in ("PASS", "NOT_APPLICABLE") for name in signed)
        case "disclosure", "NOT_CHECKED", "PASS" | "WEAK" | "MISSING":
            return b'"hidden.' in member_of(vector, "bodies.jsonl")
    return False


def verdict_of(vector, statuses):
    """Return the verdict that some statuses give under the vector's options."""
    options = vector["options"]
    if "FAIL" in statuses.values():
        return "INVALID"
    unmet = any(statuses[name] != "PASS" for name in options.get("require", []))
    weak = options.get("strict") and {"WEAK", "NOT_CHECKED"} & {*statuses.values()}
    if (options.get("strict") or options.get("require")) and options.get("expect-state") != "FAILED":
        unmet = unmet or "MISSING" in statuses.values() or b"\x06FAILED" in member_of(vector, "leaves")
    return "INCOMPLETE" if unmet or weak or "MISSING" in statuses.values() else "VALID"


class Case(unittest.TestCase):
    def setUp(self):
        self.temp = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, text):
        (self.temp / name).write_bytes(text.encode())
        return str(self.temp / name)

    def arguments(self, vector, bundle=None):
        arguments = [str(bundle or file_of(vector)), "--trust", self.write("trust", vector["trust"])]
        for flag, value in vector["options"].items():
            if flag in ("since", "plan"):
                value = self.write(flag, value)
            for item in value if isinstance(value, list) else [value]:
                arguments.append(f"--{flag}" if item is True else f"--{flag}={item}")
        return arguments

    def call(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                code = hoplog_verify.main(list(arguments))
            except SystemExit as stop:
                code = stop.code
        return code, out.getvalue(), err.getvalue()

    def verify(self, vector, *flags, bundle=None):
        code, out, _ = self.call(*self.arguments(vector, bundle), "--json", *flags)
        if code == 2:
            self.assertEqual(out, "")
            return "NONE", {}
        report = json.loads(out)
        self.assertEqual(code, 0 if report["verdict"] == "VALID" else 1)
        return report["verdict"], {check["name"]: check["status"] for check in report["checks"]}

    def unpack(self, vector):
        folder = Path(tempfile.mkdtemp(dir=self.temp))
        with zipfile.ZipFile(file_of(vector)) as bundle:
            bundle.extractall(folder)
        return folder


class Agreement(Case):
    def test_every_vector(self):
        self.assertEqual(set(VECTORS), {file.stem for file in FOLDER.glob("*.hoplog")})
        relaxed = []
        for name, vector in VECTORS.items():
            with self.subTest(name):
                self.assertEqual(vector["version"], 1)
                verdict, checks = self.verify(vector)
                if vector["verdict"] == "NONE":
                    # Unknown rules stop only a verifier that replays rules, and only if nothing failed.
                    if verdict != "NONE":
                        self.assertFalse(freezes_events(vector))
                        self.assertEqual(member_of(vector, "version"), b"hoplog bundle 1\n")
                        self.assertNotEqual(verdict, "INVALID")
                        relaxed.append(name)
                    continue
                self.assertEqual(set(checks), set(vector["checks"]))
                differing = [check for check in checks if checks[check] != vector["checks"][check]]
                for check in differing:
                    problem = f"{vector['why']}: {check} is {checks[check]}, want {vector['checks'][check]}"
                    self.assertTrue(left_to_rules(vector, check, checks[check]), problem)
                self.assertEqual(verdict, verdict_of(vector, checks) if differing else vector["verdict"])
                if verdict != vector["verdict"]:
                    relaxed.append(name)
        print(f"{len(VECTORS)} vectors; the verdict on {len(relaxed)} is left to the rules", file=sys.stderr)


class Vectors(Case):
    def test_lies_that_need_no_replay(self):
        for name in VECTORS:
            # Which mounts are allowed is for the rules of isolation to say.
            if name.startswith(("roles-", "time-", "framing-", "form-")) and name != "form-mount-unnamed":
                with self.subTest(name):
                    self.assertEqual(self.verify(VECTORS[name])[0], VECTORS[name]["verdict"])

    def test_what_is_not_checked_does_not_pass_a_strict_check(self):
        vector = VECTORS["form-unisolated"]
        verdict, checks = self.verify(vector, "--strict")
        self.assertNotIn("WEAK", checks.values())
        self.assertEqual((verdict, checks["isolation"]), ("INCOMPLETE", "NOT_CHECKED"))

    def test_scores_are_not_checked_and_cannot_be_required(self):
        verdict, checks = self.verify(VECTORS["harness-edited-answer"], "--require", "scores")
        self.assertEqual((verdict, checks["scores"]), ("INCOMPLETE", "NOT_CHECKED"))

    def test_a_pinned_ml_dsa_witness_does_not_count_without_ml_dsa(self):
        vector = VECTORS["checkpoint-witness-ml-dsa"]
        with mock.patch.dict(sys.modules, {"cryptography.hazmat.primitives.asymmetric.mldsa": None}):
            verdict, checks = self.verify(vector)
            self.assertIn("pip install -U cryptography", self.call(*self.arguments(vector))[2])
        self.assertEqual((verdict, checks["witnesses"]), ("INCOMPLETE", "MISSING"))

    def test_a_pin_that_may_be_an_approver_s_does_not_stand_for_the_recorder(self):
        vector = VECTORS["agent-signers-pinned"]
        stranger = VECTORS["pins-signers-all"]["options"]["signer"][:1]
        verdict, checks = self.verify(vector | {"options": {"signer": stranger}})
        self.assertEqual((verdict, checks["signers"]), ("INVALID", "FAIL"))


class Folder(Case):
    def test_a_folder_gives_what_its_zip_file_does(self):
        for name, vector in VECTORS.items():
            if vector["verdict"] != "NONE" and vector["checks"]["bundle"] == "PASS" and freezes_events(vector):
                with self.subTest(name):
                    self.assertEqual(self.verify(vector, bundle=self.unpack(vector)), self.verify(vector))

    def test_faults(self):
        def link(folder):
            (folder / "leaves").rename(self.temp / "leaves")
            (folder / "leaves").symlink_to(self.temp / "leaves")

        vector = VECTORS["content-blobs"]
        for name, spoil in {
            "a missing member": lambda folder: (folder / "openings").unlink(),
            "a missing blob": lambda folder: next(folder.glob("blobs/*")).unlink(),
            "an unused blob": lambda folder: (folder / "blobs" / ("0" * 64)).touch(),
            "a link": link,
        }.items():
            with self.subTest(name):
                spoil(folder := self.unpack(vector))
                verdict, checks = self.verify(vector, bundle=folder)
                self.assertEqual((verdict, checks["bundle"]), ("INVALID", "FAIL"))

    def test_a_huge_member_is_not_loaded(self):
        vector = VECTORS["content-blobs"]
        for pattern in [*hoplog_verify.MEMBERS, "blobs/*"]:
            with self.subTest(pattern):
                folder = self.unpack(vector)
                with next(folder.glob(pattern)).open("ab") as member:
                    member.truncate(64 << 20)
                tracemalloc.start()
                self.addCleanup(tracemalloc.stop)
                self.assertEqual(self.verify(vector, bundle=folder)[0], "INVALID")
                self.assertLess(tracemalloc.get_traced_memory()[1], 8 << 20)


class CommandLine(Case):
    honest = VECTORS.get("honest-released")

    def test_as_a_program(self):
        for name, code in ("honest-released", 0), ("agent-honest", 0), ("content-edited", 1), ("leaf-cut-terminal", 1):
            with self.subTest(name):
                vector = VECTORS[name]
                command = [sys.executable, hoplog_verify.__file__, *self.arguments(vector)]
                done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
                self.assertEqual((done.returncode, done.stderr), (code, ""))
                *lines, last = done.stdout.splitlines()
                self.assertCountEqual([line.split()[1] for line in lines], vector["checks"])
                self.assertRegex(last, f"^{vector['verdict']}. This verdict covers only the checks ")

    def test_requiring_a_check_that_is_not_done(self):
        for check in hoplog_verify.RULE_CHECKS:
            self.assertEqual(self.verify(VECTORS["agent-honest"], "--require", check)[0], "INCOMPLETE")
        self.assertEqual(self.verify(VECTORS["agent-hidden"], "--require", "disclosure")[0], "INCOMPLETE")

    def test_signers_from_files(self):
        vector = VECTORS["pins-signers-all"]
        files = [self.write(f"{n}.pub", vkey + "\n") for n, vkey in enumerate(vector["options"]["signer"])]
        self.assertEqual(self.verify(vector | {"options": {"signer": files}})[1]["signers"], "PASS")

    def test_hostile_text_is_escaped(self):
        folder = self.unpack(self.honest)
        note = (folder / "checkpoint").read_bytes()
        origin = note.split()[0]
        (folder / "checkpoint").write_bytes(note.replace(origin, "\x9b2J\u202e\x7f".encode()))
        for flags in [], ["--json"]:
            code, out, _ = self.call(*self.arguments(self.honest, folder), *flags)
            self.assertEqual(code, 1)
            self.assertIn("\\u202e", out)
            self.assertRegex(out, r"\A[ -~\n]*\Z")

    def test_a_damaged_zip_file_gets_a_verdict(self):
        data = file_of(self.honest).read_bytes()
        for offset in range(len(data) - 200, len(data)):
            with self.subTest(offset):
                (self.temp / "damaged").write_bytes(data[:offset] + b"\xff" + data[offset + 1 :])
                self.assertNotEqual(self.verify(self.honest, bundle=self.temp / "damaged")[0], "NONE")

    def test_bad_arguments(self):
        good, absent = self.arguments(self.honest), str(self.temp / "absent")
        for arguments in (
            [],
            good[:1],
            [absent, *good[1:]],
            [good[0], "--trust", absent],
            [*good, "--since", absent],
            [*good, "--since", self.write("empty", "")],
            [*good, "--signer", "nobody"],
            [*good, "--signer", "auditor=" + VECTORS["pins-signers-all"]["options"]["signer"][0]],
            [*good, "--signer", absent + ".pub"],
            [*good, "--require", "nothing"],
            [*good, "--run-id", ""],
            [*good, "--expect-head", "abc"],
            [*good, "--expect-state", "DONE"],
            [*good, "--unknown"],
        ):
            with self.subTest(arguments[1:]):
                code, out, err = self.call(*arguments)
                self.assertEqual((code, out), (2, ""))
                self.assertTrue(err)

    def test_trust_files(self):
        log, other = (VECTORS[name]["trust"].split()[1] for name in ("honest-released", "honest-sealed"))
        both = f"log {log}\nwitness w {other}\n"
        for text in (
            "quorum none\n",
            f"log {log}\n",
            f"log {log}\nquorum none\nquorum none\n",
            f"log {log}\nquorum w\nwitness w {other}\n",
            f"log {log}\nwitness w {log}\nquorum w\n",
            f"log x{log}\nquorum none\n",
            both + "group w any w\nquorum w\n",
            both + "group g 2 w w\nquorum g\n",
            both + "group g any w\ngroup h any w\nquorum g\n",
            both + "group g 0 w\nquorum g\n",
            both + "group g 2 w\nquorum g\n",
            both + "group g all\nquorum g\n",
        ):
            with self.subTest(text):
                self.assertEqual(self.verify(self.honest | {"trust": text})[0], "NONE")
        text = f"\ufeff# Pinned.\r\n\r\nlog\t{log} https://log.example\r\nquorum none"
        self.assertEqual(self.verify(self.honest | {"trust": text})[0], "VALID")


if __name__ == "__main__":
    unittest.main()
