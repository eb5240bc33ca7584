#!/usr/bin/env python3
"""Verify a hoplog bundle: its signatures, proofs, chain, times and commitments. No result is recomputed.

This is a second verifier, written from docs/format.md alone, and the names here are that page's.
Exit status: 0 for VALID, 1 for INVALID or INCOMPLETE, 2 if it could not check.
"""

import argparse
import base64
import hashlib
import io
import json
import re
import stat
import struct
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

LOG_CHECKS = ["bundle", "checkpoint", "witnesses", "anchor", "inclusion", "consistency"]
CHECKS = [*LOG_CHECKS, "chain", "terminal", "lifecycle", "signers", "disclosure"]
RULE_CHECKS = ["commitments", "results", "policy", "approvals", "mandate", "artifacts", "coverage"]
RULE_CHECKS += ["isolation", "limits", "scores", "plan", "receipts", "series"]
WORST_FIRST = ["FAIL", "MISSING", "WEAK", "NOT_CHECKED", "PASS", "NOT_APPLICABLE"]
STREAMS = ["leaves", "bodies.jsonl", "openings", "inclusion", "consistency"]
MEMBERS = ["version", "checkpoint", *STREAMS, "terminal.tlog-proof"]
UNENDED = ["CREATED", "FROZEN", "RUNNING"]
ED25519, COSIGNATURE, ML_DSA = b"\x01", b"\x04", b"\x06"
KIB, MIB, GIB, YEAR_10000 = 2**10, 2**20, 2**30, 253402300800
MAX_MEMBERS, MAX_U32 = len(MEMBERS) + 1 + 2**24, 2**32 - 1
SECOND = 10**6  # Times are in microseconds since 1970.
SKEW, DRIFT = 300 * SECOND, 10 * SECOND
PARTIES = ["red", "blue"]  # Those that can countersign an evaluation.
ROLES = ["recorder", "reviewer", "approver", "mandate", "planner", "model", *PARTIES]
UNDECIDED = ["open", "freeze", "start", "terminal", "release", "isolation", "receipts"]
EVENT_RULES = [b"events/1", b"events/3"]
RULES_WITH_RECEIPTS = [b"evaluation/2", b"agent/2", b"harness/2", b"corpus/2", b"endpoint/2"]

# The kinds of hop that each kind of run has between its start and its ending.
GATE_KINDS = "isolation request approval settle result refusal observed artifact coverage note changed"
KINDS = {
    b"evaluation": "isolation denial attack input answer output reply judge outcome results settings",
    b"agent": GATE_KINDS,
    b"corpus": GATE_KINDS + " fixture trial end outcome results",
    b"endpoint": GATE_KINDS + " event alert",
    b"study": "observation source figures",
    b"control": "denial",
}
# The JSON that a recorder writes, by the check that reads it.
RECORDER_JSON = {
    "isolation": "isolation/findings",
    "commitments": "freeze/terms freeze/plan trial/trial",
    "results": "freeze/defence freeze/set freeze/design outcome/label outcome/outcome results/results end/exit "
    "alert/alert result/response observation/observation figures/figures",
    "policy": "freeze/policy freeze/upstreams request/request request/ruling",
    "approvals": "approval/approval settle/ruling",
    "artifacts": "artifact/artifact",
    "coverage": "coverage/coverage observed/request denial/request",
}
VIEW = "uid capabilities no_new_privs seccomp interfaces writable data_rlimit proc_rlimit"
PROBES = {"inside": VIEW + " pid wrote_root reached_host tmp", "host": VIEW + " runner_uid cgroup"}
# Every reader of an evaluation may see these, and no figure stands without them.
PUBLIC = ["freeze/terms", "freeze/commitments", "outcome/label", "results/results"]

# A body has one spelling, so a pattern admits it before a lenient JSON parser sees it.
WORD, INTEGER = '"[a-z0-9._-]{1,64}"', "(?:0|[1-9][0-9]{0,15})"
COMMITMENT = WORD + ':"[0-9a-f]{64}"'
BODY = (
    r'\{(?:"awaited":\{"checkpoint":"[A-Za-z0-9+/=]+","seq":' + INTEGER + r"\},)?"
    r'"content":\{(?P<content>' + COMMITMENT + "(?:," + COMMITMENT + r"){0,255})?\},"
    f'(?:"decision":{WORD},)?"from":{WORD},"kind":{WORD},(?:"ref":(?!0){INTEGER},)?"salt":"[0-9a-f]{{32}}",'
    r'"time":"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z","to":' + WORD + r"\}\n"
)


class NewerVersion(Exception):
    """Nothing can be said of the bundle, good or bad."""


def need(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def match(pattern: str, text: str, what: str) -> re.Match[str]:
    if found := re.fullmatch(pattern, text):
        return found
    raise ValueError(f"malformed {what}")


def sha256(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def unbase64(text: str) -> bytes:
    need(base64.b64encode(data := base64.b64decode(text)).decode() == text, "base64 is not canonical")
    return data


def take(stream: IO[bytes], size: int) -> bytes:
    need(len(data := stream.read(size)) == size, "a member or a leaf ends too soon")
    return data


def number(stream: IO[bytes], size: int) -> int:
    return int.from_bytes(take(stream, size))


class Key(NamedTuple):
    name: str
    type: bytes
    public: bytes

    def id(self) -> bytes:
        return sha256(self.name.encode(), b"\n", self.type, self.public)[:4]

    def signed(self, message: bytes, signature: bytes) -> bool:
        try:
            if self.type == ML_DSA:
                # Imported late, so that an older package still does all the rest.
                from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

                MLDSA44PublicKey.from_public_bytes(self.public).verify(signature, message)
            else:
                Ed25519PublicKey.from_public_bytes(self.public).verify(signature, message)
        except InvalidSignature:
            return False
        return True


def parse_key(vkey: str, types: bytes = ED25519) -> Key:
    name, key_id, encoded = match(r"([^\s+]+)\+([0-9a-f]{8})\+(.+)", vkey, "vkey").groups()
    key = Key(name, unbase64(encoded)[:1], unbase64(encoded)[1:])
    need(key.type in types and len(key.public) == (1312 if key.type == ML_DSA else 32), "a vkey of the wrong type")
    need(key.id().hex() == key_id, "a vkey's id is not that of its key")
    return key


class Checkpoint:
    def __init__(self, note: bytes) -> None:
        need(len(note) <= 256 * KIB and not re.search(rb"[\0-\t\v-\x1f]|^\xef\xbb\xbf", note), "malformed checkpoint")
        pattern = r"((.+)\n(0|[1-9][0-9]{0,18})\n(.+)\n(?:.+\n)*)\n((?:\u2014 [^\s+]+ \S+\n){1,100})"
        self.text, self.origin, size, root, lines = match(pattern, note.decode(), "checkpoint").groups()
        self.size, self.root = int(size), unbase64(root)
        need(self.size < 2**63 and len(self.root) == 32 and (self.size or self.root == sha256()), "bad size or root")
        signed = [(name, unbase64(data)) for _, name, data in map(str.split, lines.splitlines())]
        self.signatures = {(name, data[:4]): data[4:] for name, data in signed if data[4:]}
        need(len(self.signatures) == len(signed), "a checkpoint has an empty or repeated signature")
        self.cosigned: dict[Key, int] = {}  # The dates of the cosignatures that count.
        self.postdated: list[str] = []

    def signed_by(self, key: Key, signature: bytes) -> bool:
        if key.type == ED25519:
            return key.signed(self.text.encode(), signature)
        date, name, origin = int.from_bytes(signature[:8]), key.name.encode(), self.origin.encode()
        message = f"cosignature/v1\ntime {date}\n{self.text}".encode()
        if key.type == ML_DSA:
            message = b"subtree/v1\n\0" + bytes([len(name)]) + name + signature[:8] + bytes([len(origin)]) + origin
            message += bytes(8) + self.size.to_bytes(8) + self.root
        return date < YEAR_10000 and key.signed(message, signature[8:])


class Trust:
    def __init__(self, text: str) -> None:
        self.witnesses: dict[str, Key] = {}
        self.groups: dict[str, tuple[int, list[str]]] = {}
        self.skipped_ml_dsa = False
        logs, quorums, members = [], [], []
        for line in text.removeprefix("\ufeff").split("\n"):
            defined = {*self.witnesses, *self.groups}
            match re.findall(r"[^ \t]+", line.rstrip("\r")):
                case ["log", vkey, *url] if len(url) <= 1:
                    logs.append(parse_key(vkey))
                case ["witness", name, vkey, *url] if len(url) <= 1 and name not in defined | {"none"}:
                    key = parse_key(vkey, ED25519 + COSIGNATURE + ML_DSA)
                    self.witnesses[name] = key._replace(type=COSIGNATURE) if key.type == ED25519 else key
                case ["group", name, count, *listed] if name not in defined | {"none"} and defined >= set(listed):
                    count = {"any": "1", "all": str(len(listed))}.get(count, count)
                    need(re.fullmatch("[0-9]+", count) and 1 <= int(count) <= len(listed), f"bad count in {line!r}")
                    self.groups[name] = int(count), listed
                    members += listed
                case ["quorum", name] if name in defined | {"none"}:
                    quorums.append(name)
                case fields:
                    need(not fields or fields[0].startswith("#"), f"bad line in the trust file: {line!r}")
        need(logs and len(quorums) == 1, "the trust file needs a log and exactly one quorum")
        self.quorum, self.keys = quorums[0], [*logs, *self.witnesses.values()]
        need(len({key.public for key in self.keys}) == len(self.keys), "the trust file has a key twice")
        need(len(set(members)) == len(members), "the trust file lists a member twice")

    def holds(self, name: str, signers: set[Key]) -> bool:
        if name in self.witnesses:
            return self.witnesses[name] in signers
        count, members = self.groups[name]
        return sum(self.holds(member, signers) for member in members) >= count

    def has_quorum(self, signers: Iterable[Key]) -> bool:
        return self.quorum != "none" and self.holds(self.quorum, set(signers))

    def is_independent(self, signers: Iterable[Key]) -> bool:
        local = re.compile(r"([^/:]*\.)?localhost\.?([/:]|$)")
        return self.has_quorum(key for key in signers if not local.match(key.name.lower()))

    def dates(self, checkpoint: Checkpoint) -> tuple[int, int] | None:
        """Return the time by which the quorum had seen a checkpoint, and the time until which it was the newest."""
        dated = {key: date for key, date in checkpoint.cosigned.items() if date}
        if not self.has_quorum(dated):
            return None
        seen = min(t for t in dated.values() if self.has_quorum(key for key in dated if dated[key] <= t))
        newest = max(t for t in dated.values() if self.has_quorum(key for key in dated if dated[key] >= t))
        return seen, newest

    def accept(self, note: bytes) -> Checkpoint:
        """Return a checkpoint that its log signed, with the pinned witnesses that cosigned it."""
        checkpoint, signers = Checkpoint(note), {}
        for key in self.keys:
            if signature := checkpoint.signatures.get((key.name, key.id())):
                try:
                    need(checkpoint.signed_by(key, signature), f"the signature of {key.name} is false")
                    signers[key] = int.from_bytes(signature[:8]) * SECOND
                except (ImportError, UnsupportedAlgorithm):
                    self.skipped_ml_dsa = True
        by_log = any(key.type == ED25519 and key.name == checkpoint.origin for key in signers)
        need(by_log, f"no pinned key of the log {checkpoint.origin} signed the checkpoint")
        for key, date in signers.items():
            if key.type != ED25519 and date > time.time() * SECOND + SKEW:
                checkpoint.postdated.append(key.name)
            elif key.type != ED25519:
                checkpoint.cosigned[key] = date
        return checkpoint


def read_proof(stream: IO[bytes]) -> list[bytes]:
    need((count := number(stream, 1)) <= 128, "a proof has over 128 hashes")
    return [take(stream, 32) for _ in range(count)]


def climb(index: int, last: int, node: bytes, path: list[bytes]) -> tuple[bytes, bytes]:
    """Follow a path up from a node, as in RFC 9162. Return the roots of the tree that ends at it, and of the whole."""
    prefix = node
    for sibling in path:
        need(last, "a proof is too long")
        if index % 2 or index == last:
            prefix, node = sha256(b"\1", sibling, prefix), sha256(b"\1", sibling, node)
            while index % 2 == 0:  # A node at the right edge has no sibling on these levels.
                index, last = index // 2, last // 2
        else:
            node = sha256(b"\1", node, sibling)
        index, last = index // 2, last // 2
    need(last == 0, "a proof is too short")
    return prefix, node


def tie(one: Checkpoint, other: Checkpoint, proof: list[bytes]) -> None:
    """Insist that the larger checkpoint extends the smaller."""
    old, new = (one, other) if one.size <= other.size else (other, one)
    need(old.origin == new.origin, "a checkpoint is of another log")
    if old.size in (0, new.size):
        need(not proof and (old.size == 0 or old.root == new.root), "two checkpoints are not of one history")
        return
    width = old.size & -old.size  # The proof starts at the old tree's last full subtree, unless that is all of it.
    path = [old.root, *proof] if width == old.size else proof
    need(path, "a proof is too short")
    roots = climb((old.size - 1) // width, (new.size - 1) // width, path[0], path[1:])
    need(roots == (old.root, new.root), "two checkpoints are not of one history")


class Tree:
    """An RFC 6962 tree that grows to the right, and keeps only the roots of its full subtrees."""

    def __init__(self) -> None:
        self.size = 0
        self.peaks: list[tuple[int, bytes]] = []

    def add(self, width: int, node: bytes) -> None:
        self.size += width
        while self.peaks and self.peaks[-1][0] == width:
            width, node = 2 * width, sha256(b"\1", self.peaks.pop()[1], node)
        self.peaks.append((width, node))

    def add_gap(self, stream: IO[bytes], end: int) -> None:
        while self.size < end:
            width = 2**63
            while self.size % width or self.size + width > end:
                width //= 2
            self.add(width, take(stream, 32))

    def root(self) -> bytes:
        node = self.peaks[-1][1] if self.peaks else sha256()
        for _, left in reversed(self.peaks[:-1]):
            node = sha256(b"\1", left, node)
        return node


class Leaf:
    def __init__(self, index: int, data: bytes) -> None:
        stream = io.BytesIO(data)
        self.index, self.data, self.hash, self.state = index, data, sha256(b"\0", data), ""
        self.cls = {b"\1\1": "open", b"\1\2": "hop", b"\1\3": "terminal", b"\1\4": "release"}.get(take(stream, 2))
        need(self.cls, "a leaf has an unknown version or class")
        self.key_id, self.run_id, self.seq = take(stream, 16), take(stream, 16), number(stream, 8)
        self.previous, self.digest = take(stream, 32), take(stream, 32)
        need((self.seq == 0) == (self.cls == "open"), "sequence number 0 goes with the open leaf")
        nonce = take(stream, 32 if self.cls == "open" else 0)
        if self.cls in ("open", "release"):
            self.vkey = vkey = take(stream, number(stream, 1))
            self.key = parse_key(match(r"[!-*,-~]{1,128}\+.*", vkey.decode(), "vkey")[0])
        if self.cls == "open":
            self.subject = take(stream, number(stream, 1)).decode()
            match(r"(?! )[^\0-\x1f\x7f-\x9f]+(?<! )", self.subject, "subject")
            need(len(self.subject.encode()) <= 200 and self.previous == bytes(32), "malformed open leaf")
            need(self.key_id == sha256(b"hoplog/1 key\n", vkey)[:16], "the key id is not derived from the key")
            need(self.run_id == sha256(b"hoplog/1 run\n", vkey, b"\n", nonce)[:16], "the run id is not derived")
        if self.cls == "terminal":
            self.state = match("SEALED|FAILED", take(stream, number(stream, 1)).decode(), "terminal state")[0]
        need(len(stream.read()) == (0 if self.cls == "hop" else 64), "a leaf has the wrong length")

    def follows(self, before: "Leaf | None") -> bool:
        links = self.run_id, self.key_id, self.seq - 1, self.previous
        return links == (before.run_id, before.key_id, before.seq, before.hash) if before else self.cls == "open"

    def signed_by(self, key: Key, origin: str) -> bool:
        scope = f"hoplog/1 {self.cls}\n{origin}\n{self.run_id.hex()}\n"
        return key.signed(scope.encode() + self.data[:-64], self.data[-64:])


def parse_body(line: bytes) -> dict[str, Any]:
    names = re.findall('"([^"]+)":', match(BODY, line.decode("ascii"), "body")["content"] or "")
    need(names == sorted(set(names)), "a body's content is out of order or repeated")
    body: dict[str, Any] = json.loads(line)
    # The calendar repeats every 400 years, and Python's has no year 0.
    cycles, year = divmod(int(body["time"][:4]) - 2000, 400)
    moved = datetime.fromisoformat(f"{2000 + year}{body['time'][4:]}") - datetime(1970, 1, 1, tzinfo=UTC)
    body["time"] = (moved + cycles * timedelta(days=146097)) // timedelta(microseconds=1)
    need(max(body.get("ref", 0), body.get("awaited", {}).get("seq", 0)) < 2**53, "a body's number is too large")
    if awaited := body.get("awaited"):
        awaited["checkpoint"] = unbase64(awaited["checkpoint"])
        need(len(awaited["checkpoint"]) <= 256 * KIB, "an awaited checkpoint is too large")
    return body


def read_json(data: bytes) -> Any:
    """Read a recorder's JSON, which repeats no key, and has no null outside a model's own parameters."""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        need(len(dict(pairs)) == len(pairs), "a key is repeated")
        return dict(pairs)

    def check(value: Any) -> None:
        need(value is not None, "null stands where a value belongs")
        if isinstance(value, dict):
            value = [inner for key, inner in value.items() if key != "params"]
        for inner in value if isinstance(value, list) else []:
            check(inner)

    check(document := json.loads(data.decode(), object_pairs_hook=members))
    return document


def check_probes(findings: Any) -> None:
    need(isinstance(findings, dict), "malformed findings")
    for side, keys in PROBES.items():
        view = findings.get(side)
        need(
            view is None or isinstance(view, dict) and {*view} >= {*keys.split()}, f"a probe from the {side} is absent"
        )


def read_approval(data: bytes) -> tuple[str, str, bytes, bytes]:
    """Return an approval's key, and its signature's purpose, payload and bytes."""
    approval = read_json(data)
    said = approval["statement"]
    expires = datetime(1970, 1, 1) + timedelta(seconds=said["expires"])
    payload = f"action {said['seq']}\nrequest {said['request']} {said['body']}\nexpires {expires.isoformat()}Z\n"
    payload += f"text {said['shown']}\nanswer {approval['answer']}\n"
    return approval["approver"], "approval", payload.encode(), unbase64(approval["signature"])


def read_mandate(data: bytes) -> tuple[str, str, bytes, bytes]:
    """Return a mandate's key, and its signature's purpose, payload and bytes."""
    terms, signature = match("(.+)\n(.+)\n", data.decode(), "mandate").groups()
    return read_json(terms.encode())["signer"], "mandate", terms.encode(), unbase64(signature)


def read_receipts(role: str, statement: bytes, signature: bytes) -> tuple[str, str, bytes, bytes]:
    """Return the key of a statement of receipts, and its signature's purpose, payload and bytes."""
    said = read_json(statement)
    need(role == (said["token"] if said["token"] in PARTIES else "model"), "the statement is for another role")
    return said["key"], "receipts", statement, signature


SIGNED_CONTENT: dict[str, Callable[..., tuple[str, str, bytes, bytes]]] = {
    "approver": read_approval,
    "mandate": read_mandate,
    **{role: partial(read_receipts, role) for role in ["model", *PARTIES]},
}


def read_plan(data: bytes) -> tuple[Key, str]:
    """Check a plan's signature. Return its key, and the tag that ends the subject of a run under it."""
    line, signature = match("(.+)\n(.+)\n", data.decode(), "plan").groups()
    terms = read_json(line.encode())
    need(isinstance(terms, dict) and terms.get("version") == 1, "malformed plan")
    need(isinstance(terms.get("signer"), str) and type(terms.get("attempts")) is int, "malformed plan")
    key, scope = parse_key(terms["signer"]), f"hoplog/1 plan\n\n{bytes(16).hex()}\n"
    need(key.signed((scope + line).encode(), unbase64(signature)), "the plan's signature is false")
    return key, f" [plan {sha256(line.encode())[:16].hex()} x{terms['attempts']}]"


def cut_plan_tag(subject: str) -> tuple[str, str]:
    tagged = re.fullmatch(r"(.+)( \[plan [0-9a-f]{32} x[1-9][0-9]{0,3}\])", subject)
    return (tagged[1], tagged[2]) if tagged else (subject, "")


class Entry(NamedTuple):
    """A member, as the directory of a zip file lists it."""

    name: str
    flags: int
    method: int
    crc: int
    size: int
    packed: int
    offset: int
    plain: bool


def read_extras(data: bytes, numbers: list[int]) -> bool:
    """Say whether each extra field is allowed. From the ZIP64 one, fill in the numbers that did not fit."""
    allowed = {0x0001, 0x000A, 0x5455, 0x7875}
    while len(data) >= 4:
        kind, size = struct.unpack("<HH", data[:4])
        field, data = data[4 : 4 + size], data[4 + size :]
        if kind not in allowed or size > min(32, len(field)):
            return False
        allowed.remove(kind)
        for i, value in enumerate(numbers):
            if kind == 1 and value == MAX_U32 and len(field) >= 8:
                numbers[i], field = int.from_bytes(field[:8], "little"), field[8:]
    return not data


class Zip:
    """A zip file in which every byte has its place. The module zipfile forgives what other readers do not."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.size = file, file.seek(0, io.SEEK_END)
        count, self.directory, end = self.read_end()
        need(count <= MAX_MEMBERS, "there are too many blobs")
        file.seek(self.directory)
        entries = [self.read_entry() for _ in range(count)]
        need(file.tell() == end, "the directory does not end with its last member")
        self.entries = {entry.name: entry for entry in entries}
        need(len(self.entries) == count, "a member appears twice")

    def read(self, offset: int, size: int) -> bytes:
        need(0 <= offset <= self.size - size, "the zip file is cut short")
        self.file.seek(offset)
        return take(self.file, size)

    def read_end(self) -> tuple[int, int, int]:
        """Return the count of members, and where the directory starts and ends."""
        end = self.size - 22
        magic, disks, *fields, comment = struct.unpack("<4sIHHIIH", self.read(end, 22))
        need((magic, disks, comment) == (b"PK\5\6", 0, 0), "it does not end as a zip file with no comment does")
        if end >= 20 and self.read(end - 20, 4) == b"PK\6\7":
            locator = struct.unpack("<IQI", self.read(end - 16, 16))
            end -= 20 + 56
            magic, size, disks, *wide = struct.unpack("<4sQ4xQ4Q", self.read(end, 56))
            overflows = [0xFFFF, 0xFFFF, MAX_U32, MAX_U32]
            agree = all(narrow in pair for narrow, *pair in zip(fields, wide, overflows, strict=True))
            need(agree and (magic, size, disks, locator) == (b"PK\6\6", 44, 0, (0, end, 1)), "malformed ZIP64 end")
            fields = wide
        here, count, size, start = fields
        need(here == count and start + size == end, "the zip file has bytes outside its members")
        return count, start, end

    def read_entry(self) -> Entry:
        magic, flags, method, crc, packed, size, *rest = struct.unpack("<4s4xHH4xIIIHHHH2xII", take(self.file, 46))
        name_size, extra_size, comment_size, disk, attributes, offset = rest
        need(magic == b"PK\1\2" and name_size <= 1024, "the zip file's directory is damaged")
        name, numbers = take(self.file, name_size).decode("latin-1"), [size, packed, offset]
        allowed = read_extras(take(self.file, extra_size), numbers)
        regular = stat.S_IFMT(attributes >> 16) in (0, stat.S_IFREG) and not attributes & 0x10 and name[-1:] != "/"
        plain = allowed and regular and not take(self.file, comment_size) and not disk
        return Entry(name, flags, method, crc, numbers[0], numbers[1], numbers[2], plain)

    def data_offset(self, entry: Entry) -> int:
        """Read the record in front of a member, which must agree with the directory."""
        magic, flags, method, crc, packed, size, name_size, extra_size = struct.unpack(
            "<4s2xHH4xIIIHH", self.read(entry.offset, 30)
        )
        name, numbers = take(self.file, name_size).decode("latin-1"), [size, packed]
        sound = read_extras(take(self.file, extra_size), numbers)
        for here, listed in zip([crc, *numbers], [entry.crc, entry.size, entry.packed], strict=True):
            sound = sound and (here in (listed, min(listed, MAX_U32)) or here == 0 and flags & 8 != 0)
        same = (magic, name, flags, method) == (b"PK\3\4", entry.name, entry.flags, entry.method)
        need(sound and same, f"{entry.name} is not as the zip file's directory says")
        return int(entry.offset + 30 + name_size + extra_size)

    def check_members(self) -> None:
        """Insist that plain members fill the file, from its first byte to the directory."""
        offsets = [*(entry.offset for entry in self.entries.values()), self.directory]
        need(offsets[0] == 0, "the zip file has bytes before its first member")
        for entry, following in zip(self.entries.values(), offsets[1:], strict=True):
            need(entry.plain and not entry.flags & ~0x080E and entry.method in (0, 8), "a member is not a plain file")
            need(entry.size <= 100 * entry.packed + MIB, "a member unpacks to too much")
            end, endings = self.data_offset(entry) + entry.packed, [b""]
            if entry.flags & 8:
                forms = ["<IQQ", "<III"] if max(entry.packed, entry.size) <= MAX_U32 else ["<IQQ"]
                endings = [b"PK\7\x08" + struct.pack(form, entry.crc, entry.packed, entry.size) for form in forms]
            adjoins = 0 <= following - end <= 24 and self.read(end, following - end) in endings
            need(adjoins, "the zip file has bytes outside its members")

    def unpack(self, entry: Entry) -> Iterator[bytes]:
        start = self.data_offset(entry)
        inflater, size, crc = zlib.decompressobj(-15), 0, 0
        for offset in range(0, entry.packed, 64 * KIB):
            data = self.read(start + offset, min(64 * KIB, entry.packed - offset))
            while chunk := inflater.decompress(data, 64 * KIB) if entry.method else data:
                size, crc, data = size + len(chunk), zlib.crc32(chunk, crc), inflater.unconsumed_tail
                need(size <= entry.size, f"{entry.name} is longer than the directory says")
                yield chunk
            need(not inflater.unused_data, f"bytes follow the packed data of {entry.name}")
        need((size, crc) == (entry.size, entry.crc) and (inflater.eof or not entry.method), f"{entry.name} is damaged")


class Chunks(io.RawIOBase):
    """A stream of the chunks that an iterator gives."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.chunks, self.rest = chunks, b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or next(self.chunks, b"")
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


def leb128(stream: IO[bytes]) -> int:
    value = 0
    for shift in range(0, 28, 7):
        byte = number(stream, 1)
        need(byte or not shift, "a number is not spelt in the shortest way")
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number is too long")


class History:
    """The latest inline content, from which an opening of format 2 may copy."""

    def __init__(self, declared: int) -> None:
        self.uncopied = declared
        self.contents: dict[int, bytes] = {}  # By their number, from 0.
        self.count = self.size = 0

    def add(self, content: bytes) -> None:
        if len(content) < KIB:
            return
        self.contents[self.count] = content
        self.count += 1
        self.size += len(content)
        while self.size > 32 * MIB:
            self.size -= len(self.contents.pop(self.count - len(self.contents)))

    def expand(self, stream: IO[bytes], size: int) -> bytes:
        need(size >= KIB, "a repeated opening is too small")
        content = bytearray()
        while len(content) < size:
            fresh = leb128(stream)
            need(fresh <= size - len(content), "a repeated opening is longer than its size")
            content += take(stream, fresh)
            if len(content) == size:
                break
            back, offset, length = leb128(stream), leb128(stream), leb128(stream)
            source = self.contents.get(self.count - back, b"") if back else content
            need(32 <= length <= size - len(content), "a copy is too short or too long")
            need(offset + length <= len(source), "an opening copies bytes that are not in the history")
            need(length <= self.uncopied, "the openings copy more than the member version says")
            self.uncopied -= length
            content += source[offset : offset + length]
        return bytes(content)


class Bundle:
    """The members of a zip file or a folder. No name from inside a bundle is ever joined to a path."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        self.zip = None if path.is_dir() else Zip(files.enter_context(path.open("rb")))
        self.paths = {p.relative_to(path).as_posix(): p for p in (*path.glob("*"), *path.glob("blobs/*"))}
        if (path / "blobs").is_dir() and not self.paths["blobs"].is_symlink():
            del self.paths["blobs"]
        names = [*(self.zip.entries if self.zip else self.paths)]
        need("version" in names, "there is no member version")
        self.history = self.read_version()
        fixed = MEMBERS + ["anchor"] * ("anchor" in names)
        blobs = [name for name in names if name.startswith("blobs/")]
        in_order = names == fixed + blobs if self.zip else {*names} == {*fixed, *blobs}
        need(in_order and len(names) <= MAX_MEMBERS, "a member is unknown, missing or out of place")
        need(all(stat.S_ISREG(p.lstat().st_mode) for p in self.paths.values()), "a member is not a regular file")
        if self.zip:
            self.zip.check_members()
        packed = self.zip.entries["openings"].packed if self.zip else self.paths["openings"].stat().st_size
        need(not self.history or self.history.uncopied <= 1000 * packed + 64 * MIB, "the openings copy too much")
        self.anchor = io.BytesIO(self.small("anchor")) if "anchor" in fixed else None
        self.unused = dict.fromkeys(reversed(blobs))  # The next one in order is the last.
        self.used: dict[str, tuple[bytes, int] | None] = {}

    def read_version(self) -> History | None:
        """Return a history for format 2, and nothing for format 1."""
        version = self.small("version")
        second = re.fullmatch(rb"hoplog bundle 2\ncopied ([1-9][0-9]{0,19})\n", version)
        if second and int(second[1]) < 2**64:
            return History(int(second[1]))
        if newer := re.match(rb"hoplog bundle ([2-9]|[1-9][0-9]{1,8})\n", version):
            raise NewerVersion(f"the bundle has version {int(newer[1])}: get a newer verifier")
        need(version == b"hoplog bundle 1\n", "malformed version")
        return None

    def open(self, name: str) -> IO[bytes]:
        if self.zip:
            return io.BufferedReader(Chunks(self.zip.unpack(self.zip.entries[name])), 64 * KIB)
        need(self.paths[name].is_file(), f"{name} is no plain file")
        return self.paths[name].open("rb")

    def small(self, name: str) -> bytes:
        with self.open(name) as member:
            need(len(data := member.read(512 * KIB + 1)) <= 512 * KIB, f"{name} is too large")
        return data

    def blob_matches(self, commitment: str, nonce: bytes, size: int) -> bool:
        """Hash a blob at its first use only, or a small bundle could ask for endless work."""
        name = f"blobs/{commitment}"
        if name not in self.used:
            need(name in self.unused, f"{name} is missing")
            need(not self.zip or name == self.unused.popitem()[0], f"{name} is out of order")
            self.unused.pop(name, None)
            digest, length = hashlib.sha256(nonce + b"\0"), 0
            with self.open(name) as blob:
                while length <= size and (chunk := blob.read(MIB)):
                    digest.update(chunk)
                    length += len(chunk)
            self.used[name] = (nonce, length) if digest.hexdigest() == commitment else None
        return self.used[name] == (nonce, size)

    def opening(self, stream: IO[bytes], commitment: str, room: int) -> bytes | str:
        """Return inline content that matches its commitment, or else "withheld", "blob" or "false"."""
        if (form := number(stream, 1)) == 0:
            return "withheld"
        nonce, size = take(stream, 32), number(stream, 8)
        if form == 2 and 256 * KIB < size <= 64 * GIB:
            return "blob" if self.blob_matches(commitment, nonce, size) else "false"
        known = form == 1 or form == 3 and self.history
        need(known and size <= room, "an opening has an unknown form, or the wrong size for its form")
        content = self.history.expand(stream, size) if self.history and form == 3 else take(stream, size)
        if self.history:
            self.history.add(content)
        return content if sha256(nonce, b"\0", content).hex() == commitment else "false"


class Wait(NamedTuple):
    """A hop that a run may wait for: its index in the log, and the latest time of the hops up to it."""

    log_index: int
    latest: int


class Verifier:
    def __init__(self, trust: Trust, options: argparse.Namespace) -> None:
        self.trust, self.options = trust, options
        self.found: dict[str, tuple[str, str]] = {}
        self.lacks_input = "WEAK" if options.allow_withheld else "MISSING"
        self.state, self.rules = "none", b""
        self.opened: Leaf | None = None
        self.terminal: Leaf | None = None
        self.waits: dict[int, Wait] = {}  # By place.
        self.roles: dict[Key, list[str]] = {}  # In which each key signed, in the order of the hops.
        self.unchecked: set[str] = set()  # The roles with a signature that could not be checked.
        self.reviewer: bytes | str | None = None  # The open hop's content of that name.
        self.cited = self.withheld = self.hidden = self.in_series = False
        # The latest time of the recorder's hops, and the latest cosignature that they cite.
        self.latest = self.not_before = -(2**63)
        # The most by which a hop is dated after a cosignature that covers it, and the least after one that it follows.
        self.ahead, self.slack = -(2**63), 2**63

    def note(self, check: str, status: str, detail: str) -> None:
        if check not in self.found or WORST_FIRST.index(status) < WORST_FIRST.index(self.found[check][0]):
            self.found[check] = status, detail

    def insist(self, check: str, condition: object, problem: str) -> None:
        if not condition:
            self.note(check, "FAIL", problem)

    @contextmanager
    def failing(self, check: str) -> Iterator[None]:
        """Make a fault end the block, and fail the check."""
        try:
            yield
        except (ValueError, RecursionError, zlib.error) as fault:
            self.note(check, "FAIL", str(fault))

    def run(self) -> None:
        with self.failing("bundle"), ExitStack() as files:
            bundle = Bundle(self.options.bundle, files)
            note, proof = bundle.small("checkpoint"), bundle.small("terminal.tlog-proof")
            anchor = (read_proof(bundle.anchor), bundle.anchor.read()) if bundle.anchor else None
            with self.failing("checkpoint"):
                self.last = self.trust.accept(note)
            if "checkpoint" in self.found:
                return
            self.note("checkpoint", "PASS", f"{self.last.origin} at size {self.last.size}")
            self.check_witnesses()
            self.check_anchor(anchor)
            streams = [files.enter_context(bundle.open(name)) for name in STREAMS]
            tree = self.read_hops(bundle, *streams)
            self.conclude()
            tree.add_gap(streams[STREAMS.index("inclusion")], self.last.size)
            need(not bundle.unused and not any(stream.read(1) for stream in streams), "something is left over")
            need(not bundle.history or not bundle.history.uncopied, "the openings copy less than version says")
            self.note("bundle", "PASS", "well formed")
            with self.failing("inclusion"):
                need((tree.size, tree.root()) == (self.last.size, self.last.root), "the hops do not give the root")
                if leaf := self.terminal:
                    head = f"c2sp.org/tlog-proof@v1\nindex {leaf.index}\n"
                    lines = match(head + "((?:.{44}\n)*)\n" + re.escape(note.decode()), proof.decode(), "tlog-proof")[1]
                    path = [unbase64(line) for line in lines.split("\n")[:-1]]
                    need(climb(leaf.index, tree.size - 1, leaf.hash, path)[1] == tree.root(), "false tlog-proof")
                self.note("inclusion", "PASS", "every hop is in the log")

    def check_witnesses(self) -> None:
        last, trust = self.last, self.trust
        future = "".join(f"; that of {name} is dated in the future, and not counted" for name in last.postdated)
        if trust.quorum != "none" and not trust.has_quorum(last.cosigned):
            self.note("witnesses", "MISSING", "the cosignatures fall short of the quorum" + future)
        elif not trust.is_independent(last.cosigned) or not trust.dates(last):
            self.note("witnesses", "WEAK", "no quorum is required, or it needs a local witness, or gave no date")
        self.note("witnesses", "PASS", "the quorum cosigned in time" + future)

    def check_anchor(self, anchor: tuple[list[bytes], bytes] | None) -> None:
        with self.failing("anchor"):
            known = [self.last]
            if anchor:
                known.append(self.trust.accept(anchor[1]))
                tie(known[1], self.last, anchor[0])
            for other in known:
                if (saved := self.options.since) and (other.size == saved.size or other.origin != saved.origin):
                    tie(saved, other, [])
                    return self.note("anchor", "PASS", f"the log has the history saved at size {saved.size}")

    def read_hops(self, bundle: Bundle, *streams: IO[bytes]) -> Tree:
        leaves, bodies, openings, inclusion, consistency = streams
        tree, place, before, kind_before = Tree(), 0, None, ""
        while first := leaves.read(1):
            index = int.from_bytes(first + take(leaves, 7))
            need(tree.size <= index < 2**63, "the indexes do not rise")
            leaf = Leaf(index, take(leaves, number(leaves, 2)))
            body = parse_body(line := bodies.readline(512 * KIB + 1))
            content, room = {}, 16 * MIB
            for name, commitment in body["content"].items():
                content[name] = opening = bundle.opening(openings, commitment, room)
                room -= len(opening) if isinstance(opening, bytes) else 0
            tree.add_gap(inclusion, index)
            tree.add(1, leaf.hash)
            proof = read_proof(consistency) if "awaited" in body else []

            self.insist("inclusion", index < self.last.size, f"hop {place} is beyond the checkpoint")
            self.insist("chain", leaf.digest == sha256(line[:-1]), f"hop {place} has another body than its leaf's")
            self.insist("chain", body.get("ref", -1) < leaf.seq, f"hop {place} refers to no earlier hop")
            self.insist("chain", leaf.follows(before), f"hop {place} does not follow the one before")
            self.check_wait(place, leaf, body, kind_before, proof, before)
            self.check_time(place, leaf, body)
            self.check_signature(place, leaf, content)
            self.check_lifecycle(place, leaf, body, content)
            self.insist("disclosure", "false" not in content.values(), f"hop {place} has content it did not commit to")
            for name in (name for name in content if content[name] == "withheld"):
                if not name.startswith("hidden.") or self.rules == b"events/1":
                    self.withheld = True
                elif self.rules == b"events/3":
                    self.withheld |= body["kind"] != "event" or not re.fullmatch(r"hidden\.[1-9][0-9]*", name)
                else:
                    self.hidden = True
            place, before, kind_before = place + 1, leaf, body["kind"]
        return tree

    def check_wait(
        self, place: int, leaf: Leaf, body: dict[str, Any], kind_before: str, proof: list[bytes], before: Leaf | None
    ) -> None:
        awaited = body.get("awaited")
        if kind_before in ("open", "freeze", "terminal") and leaf.state != "FAILED":
            self.insist("consistency", awaited and awaited["seq"] == place - 1, f"hop {place} did not wait for the log")
        if awaited:
            self.cited = True
            with self.failing("consistency"):
                tie(cited := self.trust.accept(awaited["checkpoint"]), self.last, proof)
                need(awaited["seq"] in self.waits, f"hop {place} awaits a hop that no run waits for")
                wait = self.waits[awaited["seq"]]
                need(wait.log_index < cited.size <= leaf.index, f"hop {place} cites the wrong moment")
                self.check_cited(place, cited, self.latest if before and before.index < cited.size else wait.latest)

    def check_cited(self, place: int, cited: Checkpoint, covered: int) -> None:
        """Require the quorum on a checkpoint that the run waited for. It covers hops as late as the time covered."""
        dates = self.trust.dates(cited)
        if not dates or not self.trust.is_independent(cited.cosigned):
            self.note("witnesses", "WEAK", f"the checkpoint that hop {place} waited for was not cosigned in time")
        if dates:
            self.check_covered(covered, dates[0])
            self.not_before = max(self.not_before, dates[1])

    def check_covered(self, latest: int, cosigned: int) -> None:
        self.insist("witnesses", latest - cosigned <= SKEW, "a hop is dated after a cosignature that covers it")
        self.ahead = max(self.ahead, latest - cosigned)

    def check_time(self, place: int, leaf: Leaf, body: dict[str, Any]) -> None:
        slack = body["time"] - self.not_before
        self.insist("witnesses", slack >= -SKEW, f"hop {place} is dated before a cosignature that it follows")
        if leaf.cls == "release":  # The reviewer's clock dates it, and has an offset of its own.
            dates = self.trust.dates(self.last)
            self.insist("witnesses", not dates or body["time"] - dates[0] <= SKEW, "the release is dated too late")
            return
        self.latest, self.slack = max(self.latest, body["time"]), min(self.slack, slack)
        if body["kind"] in ("open", "freeze", "approval", "terminal"):
            self.waits[place] = Wait(leaf.index, self.latest)

    def add_signer(self, role: str, key: Key) -> None:
        if role not in self.roles.setdefault(key, []):
            self.roles[key].append(role)

    def check_signature(self, place: int, leaf: Leaf, content: dict[str, bytes | str]) -> None:
        if leaf.cls == "open" and not self.opened:
            self.opened, self.reviewer = leaf, content.get("reviewer")
            self.check_own_key("recorder", leaf)
            self.check_plan(cut_plan_tag(leaf.subject)[1], content)
        if leaf.cls == "release" and self.state == "SEALED":
            self.check_own_key("reviewer", leaf)
            if isinstance(self.reviewer, str):
                self.note("signers", "MISSING", "the name of the run's reviewer is withheld")
            elif self.reviewer is not None:
                self.insist("signers", self.reviewer == leaf.vkey, "the release is not by the run's named reviewer")
        if leaf.cls == "terminal" and not self.terminal:
            self.terminal = leaf
            self.insist("terminal", leaf.seq == place, f"it counts {leaf.seq} hops, and {place} came before it")
            if self.opened:
                self.insist("terminal", leaf.signed_by(self.opened.key, self.last.origin), "its signature is false")
                self.note("terminal", "PASS", f"{leaf.state}, with the head {leaf.hash.hex()}")

    def check_own_key(self, role: str, leaf: Leaf) -> None:
        if leaf.signed_by(leaf.key, self.last.origin):
            self.add_signer(role, leaf.key)
        else:
            self.note("signers", "FAIL", f"the {leaf.cls} signature is false")

    def check_plan(self, tag: str, content: dict[str, bytes | str]) -> None:
        """Find who signed the plan that the open leaf names. Whether the run kept to it is for the rules to say."""
        self.insist("plan", self.options.plan in (None, tag), "the run was not opened under the given plan")
        if not tag and "plan" not in content:
            return
        self.note("plan", "NOT_CHECKED", "only the run's rules can compare it with its plan")
        self.insist("plan", tag, "the open leaf does not name the run's plan")
        self.unchecked.add("planner")
        if (data := self.read_input("plan", content, "plan")) is not None:
            with self.failing("plan"):
                key, planned = read_plan(data)
                self.unchecked.remove("planner")
                self.add_signer("planner", key)
                need(planned == tag, "the open leaf names another plan, or another number of attempts")

    def check_signed_content(self, check: str, role: str, run_id: bytes, *parts: bytes | str | None) -> None:
        """Find who signed some content. Whether that key may do so, and what follows, is for the rules to say."""
        if all(isinstance(part, bytes) for part in parts):
            with self.failing(check):
                try:
                    vkey, purpose, payload, signature = SIGNED_CONTENT[role](*parts)
                except (KeyError, TypeError, AttributeError, OverflowError) as error:
                    raise ValueError(f"malformed signature of the {role}") from error
                key, scope = parse_key(vkey), f"hoplog/1 {purpose}\n{self.last.origin}\n{run_id.hex()}\n"
                need(key.signed(scope.encode() + payload, signature), f"the {purpose}'s signature is false")
                return self.add_signer(role, key)
        self.unchecked.add(role)

    def check_lifecycle(self, place: int, leaf: Leaf, body: dict[str, Any], content: dict[str, bytes | str]) -> None:
        kind = body["kind"]
        moves = {
            "open": {"none": "CREATED"},
            "freeze": {"CREATED": "FROZEN"},
            "start": {"FROZEN": "RUNNING"},
            "terminal": dict.fromkeys(UNENDED if leaf.state == "FAILED" else ["RUNNING"], leaf.state),
            "release": {"SEALED": "RELEASED"},
            "denial": {state: state for state in UNENDED},
        }.get(kind, {"RUNNING": "RUNNING"})
        if self.state not in moves or leaf.cls != (kind if kind in ("open", "terminal", "release") else "hop"):
            return self.note("lifecycle", "FAIL", f"hop {place}, of kind {kind}, cannot come in the state {self.state}")
        if self.rules and self.state == moves[self.state]:
            self.check_kind(place, body, content)
        self.state = moves[self.state]
        self.insist("lifecycle", kind != "release" or not content, "the release has content")
        undecided = "decision" not in body and "ref" not in body
        self.insist("lifecycle", kind not in UNDECIDED or undecided, f"hop {place} has a decision or a ref")
        if kind == "freeze":
            self.rules = self.read_input("lifecycle", content, "rules") or b""
            self.in_series = "series" in content and self.rules in (b"agent/2", b"events/3")
        if kind == "freeze" and "mandate" in content:
            self.check_signed_content("mandate", "mandate", bytes(16), content["mandate"])
        if kind == "approval":
            self.check_signed_content("approvals", "approver", leaf.run_id, content.get("approval"))
        if kind == "receipts":
            role = body["from"] if body["from"] in PARTIES else "model"
            self.check_signed_content("receipts", role, leaf.run_id, *map(content.get, ["statement", "signature"]))
        if self.family() in KINDS:
            self.check_recorder_json(place, kind, content)
        if kind == "open" and (data := self.read_input("checkpoint", content, "setting")) is not None:
            with self.failing("checkpoint"):
                setting = read_json(data)
                need(isinstance(setting, dict) and {*setting} == {"solo", "embedded_log"}, "malformed setting")
                need(all(isinstance(value, bool) for value in setting.values()), "malformed setting")
                if setting["embedded_log"]:
                    self.note("checkpoint", "WEAK", "the recorder's process held the log's key")

    def family(self) -> bytes:
        """Return the kind of run, if this verifier knows the version of its rules."""
        family, _, version = self.rules.partition(b"/")
        return family if version in (b"1", b"2") else b""

    def check_kind(self, place: int, body: dict[str, Any], content: dict[str, bytes | str]) -> None:
        kind, names = body["kind"], list(content)
        if self.in_series and kind == "citation" or kind == "receipts" and self.rules in RULES_WITH_RECEIPTS:
            return
        if self.rules == b"events/3":
            names = [name.replace("text", "event") for name in names if not re.fullmatch(r"hidden\.[1-9]\d*", name)]
        if self.rules in EVENT_RULES:
            is_event = kind == "event" and "decision" not in body and names == ["event"]
            self.insist("lifecycle", is_event, f"hop {place} is no event")
        elif self.family() in KINDS:
            self.insist("lifecycle", kind in KINDS[self.family()].split(), f"hop {place} is of an unknown kind, {kind}")

    def check_recorder_json(self, place: int, kind: str, content: dict[str, bytes | str]) -> None:
        for name, data in content.items():
            where = f"{kind}/{name}"
            if data == "withheld" and self.family() == b"evaluation" and where in PUBLIC:
                self.note("results", "MISSING", f"the {name} of hop {place} is withheld, though it is public")
            for check, listed in RECORDER_JSON.items():
                if isinstance(data, bytes) and where in listed.split():
                    with self.failing(check):
                        document = read_json(data)
                        if check == "isolation":
                            check_probes(document)

    def read_input(self, check: str, content: dict[str, bytes | str], name: str) -> bytes | None:
        if isinstance(value := content.get(name), bytes):
            return value
        self.note(check, self.lacks_input if value in ("withheld", "false") else "FAIL", f"{name} is not given inline")
        return None

    def conclude(self) -> None:
        options = self.options
        if self.opened:
            run_id, subject = self.opened.run_id.hex(), cut_plan_tag(self.opened.subject)[0]
            self.insist("chain", options.run_id in (None, run_id), f"the run's id is {run_id}")
            self.insist("chain", options.subject in (None, subject), f"the run's subject is {subject}")
        self.check_pins(options.signer)
        if (dates := self.trust.dates(self.last)) and self.opened:
            self.check_covered(self.latest, dates[0])
            if self.ahead - self.slack > DRIFT:
                self.note("witnesses", "WEAK", "the recorder's clock gained on the witnesses'")
        if not self.terminal:
            return self.note("lifecycle", "MISSING", "the run has no terminal leaf")
        head = self.terminal.hash.hex()
        self.insist("terminal", options.expect_head in (None, head), f"the run's head is {head}")
        self.insist("lifecycle", options.expect_state in (None, self.state), f"the run is {self.state}")
        self.note("chain", "PASS", "each hop follows the one before")
        self.note("lifecycle", "PASS", f"{self.state}; the run's rules may forbid some hop in its place")
        self.note("consistency", *(("PASS", "the run waited for the log") if self.cited else ("NOT_APPLICABLE", "")))
        self.note("disclosure", "PASS", "all content matches its commitment")
        if self.withheld:
            self.note("disclosure", self.lacks_input, "content is withheld")
        if self.hidden:
            self.note("disclosure", "NOT_CHECKED", "what is given matches; only the rules account for hidden fields")

    def check_pins(self, pins: dict[str, set[Key]]) -> None:
        """Compare the keys that signed with the pins by role. Bare pins have the role ""."""
        idle, unpinned = pins[""] - {*self.roles}, []
        for key, roles in self.roles.items():
            for role in roles:
                covered = key in pins[""] and (role == roles[0] or roles[0] != "recorder" and not idle)
                if not (key in pins[role] if pins[role] else covered):
                    unpinned.append(f"{role} {key.name}")
                    self.insist("signers", not pins[role] and not idle, f"another key is pinned than {unpinned[-1]}")
        failed = self.terminal is not None and self.terminal.state == "FAILED"
        for role in ROLES:
            signed = any(role in roles for roles in self.roles.values())
            if role in self.unchecked:
                status = "MISSING" if pins[role] or idle else "WEAK"
                self.note("signers", status, f"a signature of the {role} was not checked")
            elif pins[role] and not signed and role != "approver" and not (role == "reviewer" and failed):
                self.note("signers", "MISSING", f"a key is pinned as {role}, and nobody signed in that role")
        if unpinned:
            self.note("signers", "WEAK", "not pinned: " + ", ".join(unpinned))
        elif self.roles:
            self.note("signers", "PASS", "every signer is pinned")

    def report(self) -> tuple[str, dict[str, tuple[str, str]]]:
        options = self.options
        checks = dict.fromkeys(CHECKS, ("MISSING", "the evidence for it was not reached"))
        checks["anchor"] = ("MISSING", "no proof from it") if options.since else ("NOT_APPLICABLE", "")
        checks |= dict.fromkeys(RULE_CHECKS, ("NOT_CHECKED", "needs the run's rules"))
        if self.rules in EVENT_RULES and self.found.get("lifecycle", ("",))[0] == "PASS":
            checks |= {name: ("NOT_APPLICABLE", "") for name in RULE_CHECKS if name != "series" or not self.in_series}
        checks |= self.found
        statuses = {status for status, _ in checks.values()}
        unmet = any(checks[name][0] != "PASS" for name in options.require)
        unmet |= options.strict and not statuses.isdisjoint({"WEAK", "NOT_CHECKED"})
        unmet |= bool(options.strict or options.require) and self.state == "FAILED" != options.expect_state
        incomplete = unmet or "MISSING" in statuses
        return "INVALID" if "FAIL" in statuses else "INCOMPLETE" if incomplete else "VALID", checks


def read_pins(values: list[str]) -> dict[str, set[Key]]:
    pins: dict[str, set[Key]] = {role: set() for role in ["", *ROLES]}
    for value in values:
        role, _, vkey = value.partition("=")
        if role.lower() not in ROLES or not vkey:
            role, vkey = "", value
        pins[role.lower()].add(parse_key(Path(vkey).read_text().strip() if vkey.endswith(".pub") else vkey))
    return pins


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    flag = parser.add_argument
    flag("bundle", type=Path, help="a file, or its unpacked folder")
    flag("--trust", type=Path, required=True, metavar="FILE", help="pin the log and the witnesses of this file")
    flag("--signer", action="append", default=[], metavar="[ROLE=]VKEY", help="pin this key, or a .pub file's")
    flag("--since", type=Path, metavar="FILE", help="the log must have the history of this saved checkpoint")
    flag("--plan", type=Path, metavar="FILE", help="the run must have been opened under this signed plan")
    flag("--run-id", metavar="ID", help="the run must have this id")
    flag("--subject", help="the run must have this subject")
    flag("--expect-state", choices=["SEALED", "RELEASED", "FAILED"], help="the run must be in this state")
    flag("--expect-head", metavar="HASH", help="the terminal leaf must have this hash")
    flag("--require", action="append", default=[], choices=CHECKS + RULE_CHECKS, metavar="CHECK", help="must be PASS")
    flag("--allow-withheld", action="store_true", help="accept a redacted bundle")
    flag("--strict", action="store_true", help="no check may be WEAK or NOT_CHECKED")
    flag("--json", action="store_true", help="print the report as JSON")
    options = parser.parse_args(arguments)
    try:
        need(options.run_id is None or re.fullmatch("[0-9a-f]{32}", options.run_id), "--run-id takes 32 hex digits")
        need(options.expect_head is None or re.fullmatch("[0-9a-f]{64}", options.expect_head), "malformed head")
        options.signer = read_pins(options.signer)
        options.plan = options.plan and read_plan(options.plan.read_bytes())[1]
        verifier = Verifier(trust := Trust(options.trust.read_bytes().decode()), options)
        options.since = options.since and trust.accept(options.since.read_bytes())
        verifier.run()
    except (NewerVersion, OSError, ValueError) as error:
        print(f"could not check: {str(error)!a}", file=sys.stderr)
        return 2
    verdict, checks = verifier.report()
    if trust.skipped_ml_dsa:
        print("An ML-DSA cosignature was not counted. To check it: pip install -U cryptography", file=sys.stderr)
    skipped = ", ".join(name for name, (status, _) in checks.items() if status == "NOT_CHECKED")
    scope = f"This verdict covers only the checks that were done. Not checked: {skipped or 'none'}."
    if options.strict and skipped:
        scope += " What is not checked does not pass --strict: use hoplog-verify."
    if verifier.state == "FAILED":
        scope += " The run FAILED."
    if options.json:
        rows = [{"name": name, "status": status, "detail": detail} for name, (status, detail) in checks.items()]
        print(json.dumps({"checks": rows, "verdict": verdict, "scope": scope}))
    else:
        for name, (status, detail) in checks.items():
            # Only printable ASCII is left, so a bundle's text can neither drive the terminal nor forge a line.
            print(f"{status:15}{name:13}{ascii(detail[:500])[1:-1]}".rstrip())
        print(f"{verdict}. {scope}")
    return 0 if verdict == "VALID" else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
