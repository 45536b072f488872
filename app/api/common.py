"""What the routes share."""

import re
from typing import Annotated

from fastapi import Depends, Header, Request, Response
from fastapi.security import HTTPBearer

from foldjury.app.api.problems import documented
from foldjury.workers.service import Service


async def _service(request: Request) -> Service:
    return request.app.state.service


Jobs = Annotated[Service, Depends(_service)]
IdempotencyKey = Annotated[
    str | None, Header(max_length=200, description="A repeat with the same key gives the same job.")
]
# For the documentation's sake: the key has been checked by then.
BEARER = [Depends(HTTPBearer(auto_error=False))]
ANY = documented(
    _401="The key is missing, unknown or revoked.",
    _403="The request is not allowed.",
    _422="The input cannot be used.",
    _503="The database cannot be reached.",
)
SUBMITTED = documented(
    _400="The body cannot be parsed.",
    _413="The body or the batch is too large.",
    _429="Too many submissions, or the queue is full; see Retry-After.",
    _507="The disk is full.",
)
FOUND = documented(_404="There is no such thing.")
FINISHED = documented(_404="There is no such job or file.", _409="The job is not done.")


def attachment(content: bytes | str, name: str, kind: str = "text/plain") -> Response:
    name = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    return Response(content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})
