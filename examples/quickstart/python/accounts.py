"""Accounts, each a file with the hash of its password. Your app has a database for this."""

import re
from pathlib import Path

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

FOLDER = Path("../accounts")
hasher = PasswordHasher()


def is_valid(user: str, password: str) -> bool:
    """A name becomes a file's name, so check this before anything else."""
    return re.fullmatch("[a-z0-9]{1,32}", user) is not None and 8 <= len(password) <= 128


def create(user: str, password: str) -> bool:
    """Returns False if the name is taken."""
    hashed = hasher.hash(password)
    FOLDER.mkdir(mode=0o700, exist_ok=True)
    try:
        with (FOLDER / user).open("x") as file:
            file.write(hashed)
    except FileExistsError:
        return False
    return True


def has_password(user: str, password: str) -> bool:
    try:
        return hasher.verify((FOLDER / user).read_text(), password)
    except (FileNotFoundError, VerifyMismatchError):
        return False
