"""Group commit: the answers that arrive while one transaction is being synced share the next."""

import asyncio
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from knowtrace.server.answers import Answer
from knowtrace.server.store import Reply, Store

_ANSWERS_AT_ONCE = 5000


class Writer:
    def __init__(self, store: Store) -> None:
        self._store, self._thread = store, ThreadPoolExecutor(1)
        self._waiting: deque[tuple[Sequence[Answer], asyncio.Future[list[Reply]]]] = deque()
        self._task: asyncio.Task[None] | None = None

    async def record(self, request: Sequence[Answer]) -> list[Reply]:
        """Returns only once the answers are committed."""
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((request, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            await self._let_others_join()
            group, size = [], 0
            while self._waiting and size < _ANSWERS_AT_ONCE:
                group.append(self._waiting.popleft())
                size += len(group[-1][0])
            results: Sequence[list[Reply] | Exception]
            try:
                requests = [request for request, _ in group]
                results = await asyncio.get_running_loop().run_in_executor(self._thread, self._store.record, requests)
            except Exception as error:
                results = [error] * len(group)
            for (_, future), result in zip(group, results, strict=True):
                if future.done():  # The client has gone.
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    async def _let_others_join(self) -> None:
        """Give way for as long as requests keep coming. An idle service does not wait."""
        for _ in range(8):
            count = len(self._waiting)
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            if len(self._waiting) == count:
                return
