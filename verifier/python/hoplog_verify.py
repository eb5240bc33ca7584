#!/usr/bin/env python3
"""Verify a hoplog bundle: its signatures, proofs, chain and commitments. The run's rules are not replayed.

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
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

LOG_CHECKS = ["bundle", "checkpoint", "witnesses", "anchor", "inclusion", "consistency"]
CHECKS = [*LOG_CHECKS, "chain", "terminal", "lifecycle", "signers", "disclosure"]
RULE_CHECKS = ["commitments", "results", "policy", "approvals", "mandate", "artifacts", "coverage"]
RULE_CHECKS += ["isolation", "limits"]
WORST_FIRST = ["FAIL", "MISSING", "WEAK", "NOT_CHECKED", "PASS", "NOT_APPLICABLE"]
STREAMS = ["leaves", "bodies.jsonl", "openings", "inclusion", "consistency"]
MEMBERS = ["version", "checkpoint", *STREAMS, "terminal.tlog-proof"]
UNENDED = ["CREATED", "FROZEN", "RUNNING"]
ED25519, COSIGNATURE, ML_DSA = b"\x01", b"\x04", b"\x06"
KIB, MIB, GIB, YEAR_10000 = 2**10, 2**20, 2**30, 253402300800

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

    def signed_by(self, key: Key, signature: bytes) -> bool:
        if key.type == ED25519:
            return key.signed(self.text.encode(), signature)
        time, name, origin = int.from_bytes(signature[:8]), key.name.encode(), self.origin.encode()
        message = f"cosignature/v1\ntime {time}\n{self.text}".encode()
        if key.type == ML_DSA:
            message = b"subtree/v1\n\0" + bytes([len(name)]) + name + signature[:8] + bytes([len(origin)]) + origin
            message += bytes(8) + self.size.to_bytes(8) + self.root
        return time < YEAR_10000 and key.signed(message, signature[8:])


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

    def accept(self, note: bytes) -> tuple[Checkpoint, set[Key]]:
        """Return a checkpoint that its log signed, and every pinned key that signed it."""
        checkpoint, signers = Checkpoint(note), set()
        for key in self.keys:
            if signature := checkpoint.signatures.get((key.name, key.id())):
                try:
                    need(checkpoint.signed_by(key, signature), f"the signature of {key.name} is false")
                    signers.add(key)
                except (ImportError, UnsupportedAlgorithm):
                    self.skipped_ml_dsa = True
        by_log = any(key.type == ED25519 and key.name == checkpoint.origin for key in signers)
        need(by_log, f"no pinned key of the log {checkpoint.origin} signed the checkpoint")
        return checkpoint, signers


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
            vkey = take(stream, number(stream, 1))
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
    datetime.fromisoformat(f"{2000 + int(body['time'][:4]) % 400}{body['time'][4:-1]}")
    need(max(body.get("ref", 0), body.get("awaited", {}).get("seq", 0)) < 2**53, "a body's number is too large")
    if awaited := body.get("awaited"):
        awaited["checkpoint"] = unbase64(awaited["checkpoint"])
        need(len(awaited["checkpoint"]) <= 256 * KIB, "an awaited checkpoint is too large")
    return body


def is_plain(info: zipfile.ZipInfo) -> bool:
    readable = info.header_offset >= 0 and not info.flag_bits & 1  # That bit is for encryption.
    return readable and info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Bundle:
    """The members of a zip file or a folder. No name from inside a bundle is ever joined to a path."""

    def __init__(self, path: Path, files: ExitStack) -> None:
        self.zip = None if path.is_dir() else files.enter_context(zipfile.ZipFile(path))
        self.paths = {p.relative_to(path).as_posix(): p for p in (*path.glob("*"), *path.glob("blobs/*"))}
        if (path / "blobs").is_dir() and not self.paths["blobs"].is_symlink():
            del self.paths["blobs"]
        infos = self.zip.infolist() if self.zip else []
        names = [info.orig_filename for info in infos] or [*self.paths]
        need("version" in names, "there is no member version")
        if newer := re.match(rb"hoplog bundle ([2-9]|[1-9][0-9]{1,8})\n", version := self.small("version")):
            raise NewerVersion(f"the bundle has version {int(newer[1])}: get a newer verifier")
        need(version == b"hoplog bundle 1\n", "malformed version")
        fixed = MEMBERS + ["anchor"] * ("anchor" in names)
        blobs = [name for name in names if name.startswith("blobs/")]
        in_order = names == fixed + blobs if self.zip else {*names} == {*fixed, *blobs}
        need(in_order and len(set(blobs)) == len(blobs) <= 100_000, "a member is unknown, missing or out of place")
        need(all(stat.S_ISREG(p.lstat().st_mode) for p in self.paths.values()), "a member is not a regular file")
        need(not (self.zip and self.zip.comment), "the zip file has a comment")
        need(sum(info.compress_size for info in infos) <= path.stat().st_size, "members overlap")
        for info in infos:
            regular = stat.S_IFMT(info.external_attr >> 16) in (0, stat.S_IFREG) and not info.is_dir()
            need(regular and not info.comment and is_plain(info), "a member is not a plain, regular file")
            need(info.file_size <= 100 * info.compress_size + MIB, "a member unpacks to too much")
        self.anchor = io.BytesIO(self.small("anchor")) if "anchor" in fixed else None
        self.unused = dict.fromkeys(reversed(blobs))  # The next one in order is the last.
        self.used: dict[str, tuple[bytes, int] | None] = {}

    def open(self, name: str) -> IO[bytes]:
        need(is_plain(self.zip.getinfo(name)) if self.zip else self.paths[name].is_file(), f"{name} is no plain file")
        return self.zip.open(name) if self.zip else self.paths[name].open("rb")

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
        need(form == 1 and size <= room, "an opening has an unknown form, or the wrong size for its form")
        content = take(stream, size)
        return content if sha256(nonce, b"\0", content).hex() == commitment else "false"


class Verifier:
    def __init__(self, trust: Trust, options: argparse.Namespace) -> None:
        self.trust, self.options = trust, options
        self.found: dict[str, tuple[str, str]] = {}
        self.lacks_input = "WEAK" if options.allow_withheld else "MISSING"
        self.state, self.rules = "none", b""
        self.opened: Leaf | None = None
        self.terminal: Leaf | None = None
        self.waits: dict[int, int] = {}  # From the place of each hop that may be awaited, to its index.
        self.signers: set[Key] = set()
        self.cited = self.other_signers = self.withheld = self.hidden = False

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
        except (ValueError, EOFError, NotImplementedError, RecursionError, zipfile.BadZipFile, zlib.error) as fault:
            self.note(check, "FAIL", str(fault))

    def run(self) -> None:
        with self.failing("bundle"), ExitStack() as files:
            bundle = Bundle(self.options.bundle, files)
            note, proof = bundle.small("checkpoint"), bundle.small("terminal.tlog-proof")
            anchor = (read_proof(bundle.anchor), bundle.anchor.read()) if bundle.anchor else None
            with self.failing("checkpoint"):
                self.last, signers = self.trust.accept(note)
            if "checkpoint" in self.found:
                return
            self.note("checkpoint", "PASS", f"{self.last.origin} at size {self.last.size}")
            self.check_witnesses(signers)
            self.check_anchor(anchor)
            streams = [files.enter_context(bundle.open(name)) for name in STREAMS]
            tree = self.read_hops(bundle, *streams)
            self.conclude()
            tree.add_gap(streams[STREAMS.index("inclusion")], self.last.size)
            need(not bundle.unused and not any(stream.read(1) for stream in streams), "something is left over")
            self.note("bundle", "PASS", "well formed")
            with self.failing("inclusion"):
                need((tree.size, tree.root()) == (self.last.size, self.last.root), "the hops do not give the root")
                if leaf := self.terminal:
                    head = f"c2sp.org/tlog-proof@v1\nindex {leaf.index}\n"
                    lines = match(head + "((?:.{44}\n)*)\n" + re.escape(note.decode()), proof.decode(), "tlog-proof")[1]
                    path = [unbase64(line) for line in lines.split("\n")[:-1]]
                    need(climb(leaf.index, tree.size - 1, leaf.hash, path)[1] == tree.root(), "false tlog-proof")
                self.note("inclusion", "PASS", "every hop is in the log")

    def check_witnesses(self, signers: set[Key]) -> None:
        remote = {key for key in signers if not re.match(r"([^/:]*\.)?localhost\.?([/:]|$)", key.name.lower())}
        if self.trust.quorum != "none" and not self.trust.holds(self.trust.quorum, signers):
            self.note("witnesses", "MISSING", "the cosignatures fall short of the quorum")
        elif self.trust.quorum == "none" or not self.trust.holds(self.trust.quorum, remote):
            self.note("witnesses", "WEAK", "no quorum is required, or it needs a local witness")
        self.note("witnesses", "PASS", "the quorum cosigned")

    def check_anchor(self, anchor: tuple[list[bytes], bytes] | None) -> None:
        with self.failing("anchor"):
            known = [self.last]
            if anchor:
                known.append(self.trust.accept(anchor[1])[0])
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
            self.check_wait(place, leaf, body, kind_before, proof)
            self.check_signature(place, leaf)
            self.check_lifecycle(place, leaf, body, content)
            self.insist("disclosure", "false" not in content.values(), f"hop {place} has content it did not commit to")
            withheld = [name.startswith("hidden.") for name in content if content[name] == "withheld"]
            self.hidden, self.withheld = self.hidden or any(withheld), self.withheld or not all(withheld)
            place, before, kind_before = place + 1, leaf, body["kind"]
        return tree

    def check_wait(self, place: int, leaf: Leaf, body: dict[str, Any], kind_before: str, proof: list[bytes]) -> None:
        awaited = body.get("awaited")
        if kind_before in ("open", "freeze", "terminal") and leaf.state != "FAILED":
            self.insist("consistency", awaited and awaited["seq"] == place - 1, f"hop {place} did not wait for the log")
        if awaited:
            self.cited = True
            with self.failing("consistency"):
                tie(cited := self.trust.accept(awaited["checkpoint"])[0], self.last, proof)
                need(awaited["seq"] in self.waits, f"hop {place} awaits a hop that no run waits for")
                need(self.waits[awaited["seq"]] < cited.size <= leaf.index, f"hop {place} cites the wrong moment")
        if body["kind"] in ("open", "freeze", "approval", "terminal"):
            self.waits[place] = leaf.index

    def check_signature(self, place: int, leaf: Leaf) -> None:
        if leaf.cls == "open" and not self.opened or leaf.cls == "release" and self.state == "SEALED":
            self.opened = self.opened or leaf
            self.signers.add(leaf.key)
            self.insist("signers", leaf.signed_by(leaf.key, self.last.origin), f"the {leaf.cls} signature is false")
        if leaf.cls == "terminal" and not self.terminal:
            self.terminal = leaf
            self.insist("terminal", leaf.seq == place, f"it counts {leaf.seq} hops, and {place} came before it")
            if self.opened:
                self.insist("terminal", leaf.signed_by(self.opened.key, self.last.origin), "its signature is false")
                self.note("terminal", "PASS", f"{leaf.state}, with the head {leaf.hash.hex()}")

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
        if self.rules == b"events/1" and self.state == moves[self.state] == "RUNNING":
            is_event = kind == "event" and "decision" not in body and list(content) == ["event"]
            self.insist("lifecycle", is_event, f"hop {place} is no event")
        self.state = moves[self.state]
        self.other_signers |= kind == "approval" or kind == "freeze" and "mandate" in content
        self.insist("lifecycle", kind != "release" or not content, "the release has content")
        if kind == "freeze":
            self.rules = self.read_input("lifecycle", content, "rules") or b""
        if kind == "open" and (setting := self.read_input("checkpoint", content, "setting")) is not None:
            with self.failing("checkpoint"):
                pairs = json.loads(setting.decode(), object_pairs_hook=tuple)
                need(isinstance(pairs, tuple) and len(dict(pairs)) == len(pairs), "malformed setting")
                need(all(k in ("solo", "embedded_log") and isinstance(v, bool) for k, v in pairs), "malformed setting")
                if ("embedded_log", True) in pairs:
                    self.note("checkpoint", "WEAK", "the recorder's process held the log's key")

    def read_input(self, check: str, content: dict[str, bytes | str], name: str) -> bytes | None:
        if isinstance(value := content.get(name), bytes):
            return value
        self.note(check, self.lacks_input if value in ("withheld", "false") else "FAIL", f"{name} is not given inline")
        return None

    def conclude(self) -> None:
        options = self.options
        if self.opened:
            run_id, subject = self.opened.run_id.hex(), self.opened.subject
            self.insist("chain", options.run_id in (None, run_id), f"the run's id is {run_id}")
            self.insist("chain", options.subject in (None, subject), f"the run's subject is {subject}")
            self.note("signers", *self.check_pins(set(options.signer)))
        if not self.terminal:
            return self.note("lifecycle", "MISSING", "the run has no terminal leaf")
        head = self.terminal.hash.hex()
        self.insist("terminal", options.expect_head in (None, head), f"the run's head is {head}")
        self.insist("lifecycle", options.expect_state in (None, self.state), f"the run is {self.state}")
        self.note("chain", "PASS", "each hop follows the one before")
        self.note("lifecycle", "PASS", f"{self.state}; rules other than events/1 may forbid some of its hops")
        self.note("consistency", *(("PASS", "the run waited for the log") if self.cited else ("NOT_APPLICABLE", "")))
        self.note("disclosure", "PASS", "all content matches its commitment")
        if self.withheld or self.hidden and self.rules == b"events/1":
            self.note("disclosure", self.lacks_input, "content is withheld")
        if self.hidden:
            self.note("disclosure", "NOT_CHECKED", "what is given matches; only the rules account for hidden fields")

    def check_pins(self, pins: set[Key]) -> tuple[str, str]:
        """Approvers and the mandate's key are known only to the rules, so a spare pin may be one of theirs."""
        unpinned = ", ".join(sorted(key.name for key in self.signers - pins))
        if unpinned and pins - self.signers:
            return "MISSING" if self.other_signers else "FAIL", f"another key is pinned, and not {unpinned}"
        if unpinned:
            return "WEAK", f"not pinned: {unpinned}"
        if self.other_signers:
            return "NOT_CHECKED", "the leaves' signers are pinned; only the rules know approvers and mandates"
        return "PASS", "every signer is pinned"

    def report(self) -> tuple[str, dict[str, tuple[str, str]]]:
        checks = dict.fromkeys(CHECKS, ("MISSING", "the evidence for it was not reached"))
        checks["anchor"] = ("MISSING", "no proof from it") if self.options.since else ("NOT_APPLICABLE", "")
        checks |= self.found | dict.fromkeys(RULE_CHECKS, ("NOT_CHECKED", "needs the run's rules"))
        statuses = {status for status, _ in checks.values()}
        unmet = any(checks[name][0] != "PASS" for name in self.options.require)
        incomplete = unmet or "MISSING" in statuses or self.options.strict and "WEAK" in statuses
        return "INVALID" if "FAIL" in statuses else "INCOMPLETE" if incomplete else "VALID", checks


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    flag = parser.add_argument
    flag("bundle", type=Path, help="a file, or its unpacked folder")
    flag("--trust", type=Path, required=True, metavar="FILE", help="pin the log and the witnesses of this file")
    flag("--signer", action="append", default=[], metavar="VKEY", help="pin this key, or that of a .pub file")
    flag("--since", type=Path, metavar="FILE", help="the log must have the history of this saved checkpoint")
    flag("--run-id", metavar="ID", help="the run must have this id")
    flag("--subject", help="the run must have this subject")
    flag("--expect-state", choices=["SEALED", "RELEASED", "FAILED"], help="the run must be in this state")
    flag("--expect-head", metavar="HASH", help="the terminal leaf must have this hash")
    flag("--require", action="append", default=[], choices=CHECKS + RULE_CHECKS, metavar="CHECK", help="must be PASS")
    flag("--allow-withheld", action="store_true", help="accept a redacted bundle")
    flag("--strict", action="store_true", help="no check may be WEAK")
    flag("--json", action="store_true", help="print the report as JSON")
    options = parser.parse_args(arguments)
    try:
        need(options.run_id is None or re.fullmatch("[0-9a-f]{32}", options.run_id), "--run-id takes 32 hex digits")
        need(options.expect_head is None or re.fullmatch("[0-9a-f]{64}", options.expect_head), "malformed head")
        options.signer = [parse_key(Path(s).read_text().strip() if s.endswith(".pub") else s) for s in options.signer]
        verifier = Verifier(trust := Trust(options.trust.read_bytes().decode()), options)
        options.since = options.since and trust.accept(options.since.read_bytes())[0]
        verifier.run()
    except (NewerVersion, OSError, ValueError) as error:
        print(f"could not check: {str(error)!a}", file=sys.stderr)
        return 2
    verdict, checks = verifier.report()
    if trust.skipped_ml_dsa:
        print("An ML-DSA cosignature was not counted. To check it: pip install -U cryptography", file=sys.stderr)
    skipped = ", ".join(name for name, (status, _) in checks.items() if status == "NOT_CHECKED")
    scope = f"This verdict covers only the checks that were done. Not checked: {skipped}."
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
