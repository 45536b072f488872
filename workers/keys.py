"""API keys and admin tokens. Only their hashes are stored."""

import hashlib
import secrets
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import func, select, update

from foldjury.files import staged_file
from foldjury.workers.database import Database
from foldjury.workers.store import NotFoundError
from foldjury.workers.tables import ApiKey, now

FIRST = "admin"  # the id of the token made at first start


def _digest(secret: str) -> str:
    """A key is 256 random bits, so it needs no salt or stretching."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self.database = database

    def create(self, name: str, *, admin: bool = False) -> tuple[ApiKey, str]:
        secret = f"fj_{secrets.token_urlsafe(32)}"
        with self.database.transaction() as session:
            session.add(key := ApiKey(id=secrets.token_hex(4), name=name, digest=_digest(secret), admin=admin))
        return key, secret

    def create_first_token(self, path: Path) -> bool:
        """False if the database has had one."""
        secret = f"fj_{secrets.token_urlsafe(32)}"
        statement = self.database.insert(ApiKey).values(
            id=FIRST, name="first start", digest=_digest(secret), admin=True
        )
        with self.database.transaction() as session:
            if made := session.scalar(statement.on_conflict_do_nothing().returning(ApiKey.id)) is not None:
                with staged_file(path) as staging:
                    staging.touch(0o600)
                    staging.write_text(secret + "\n")
        return made

    def find(self, secret: str) -> ApiKey | None:
        with self.database.transaction() as session:
            return session.scalar(select(ApiKey).where(ApiKey.digest == _digest(secret), ApiKey.revoked.is_(None)))

    def all(self) -> Sequence[ApiKey]:
        with self.database.transaction() as session:
            return session.scalars(select(ApiKey).order_by(ApiKey.created)).all()

    def revoke(self, key_id: str) -> None:
        statement = update(ApiKey).where(ApiKey.id == key_id).values(revoked=func.coalesce(ApiKey.revoked, now()))
        with self.database.transaction() as session:
            if not session.scalar(statement.returning(ApiKey.id)):
                raise NotFoundError("there is no key with that id")
