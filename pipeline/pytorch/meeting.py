"""How the workers of one epoch find each other for `torch.distributed`, and how they part if one of them fails."""

import fcntl
import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from torch import distributed

from pipeline.pytorch.devices import device_for, gpu_name
from pipeline.pytorch.group import Group
from shards.errors import RunError
from shards.executors.protocol import Exchange

_LOOPBACK = "127.0.0.1"
_GET_ADDRESS = 0x8915  # Linux's SIOCGIFADDR
_FAILED = "shardtune: a worker has failed"  # a key of the store
_LOOK_EVERY = 0.2  # seconds


class Worker(NamedTuple):
    """What each tells the others."""

    id: str
    host: str
    gpu: str | None


def backend_for(workers: Sequence[Worker]) -> str:
    """NCCL needs a GPU for each worker. A scheduler may show each only its own, so names count, and not numbers."""
    gpus = {(worker.host, worker.gpu) for worker in workers if worker.gpu}
    return "nccl" if len(gpus) == len(workers) and distributed.is_nccl_available() else "gloo"


def address_towards(host: str) -> str:
    """This machine's address on its way to another. Its own name may well stand for the loopback."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((host, 1))  # this only looks up the route, and sends nothing
        except OSError as error:
            raise RunError(f"{socket.gethostname()} finds no way to the worker on {host}: {error}") from None
        return str(probe.getsockname()[0])


def interface_of(address: str) -> str | None:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):  # it has no address
                if socket.inet_ntoa(fcntl.ioctl(probe, _GET_ADDRESS, name.encode().ljust(40, b"\0"))[20:24]) == address:
                    return name
    return None


@contextmanager
def _by_default(variables: Mapping[str, str | None]) -> Iterator[None]:
    added = {name: value for name, value in variables.items() if value and name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _store(exchange: Exchange, shards: int, address: str, is_first: bool) -> Any:
    """The first worker serves it, on `address` alone. A file would need locks, which many shared folders lack."""
    tcp_store, place = distributed.TCPStore, None  # type: ignore[attr-defined]
    if is_first:
        listener = socket.create_server((address, 0))
        _, port = place = listener.getsockname()
        store = tcp_store(address, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    place = next(filter(None, exchange([place] * shards)))
    return store if is_first else tcp_store(*place)


@contextmanager
def failing_together(store: Any, abort: Callable[[], None], hear_why: Callable[[], object]) -> Iterator[None]:
    """For NCCL, under which a worker would wait for a failed one for ever. Once any worker fails, all `abort`.

    Those that have only been aborted then call `hear_why`, so that the run ends with the error of the first.
    """
    leaving, other_failed = threading.Event(), threading.Event()

    def watch() -> None:
        with suppress(RuntimeError):  # the store has gone with the first worker
            while not store.check([_FAILED]):
                if leaving.wait(_LOOK_EVERY):
                    return
        other_failed.set()
        abort()

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        try:
            yield
        finally:
            leaving.set()
            watcher.join()
    except BaseException:
        if other_failed.is_set():
            hear_why()
        else:
            with suppress(RuntimeError):
                store.set(_FAILED, "")
            abort()
        raise


@contextmanager
def joined(exchange: Exchange, shards: int, wanted_device: str) -> Iterator[Group]:
    """Meet the other workers. On one machine they use the loopback, so that no other machine can connect."""
    device = device_for(wanted_device)
    own = Worker(os.urandom(8).hex(), socket.gethostname(), gpu_name(device.index) if device.type == "cuda" else None)
    workers = list(dict.fromkeys(exchange([own] * shards)))
    group = Group(exchange, shards, len(workers), device)
    if len(workers) == 1:
        yield group
        return
    address = next((address_towards(worker.host) for worker in workers if worker.host != own.host), _LOOPBACK)
    store, backend = _store(exchange, shards, address, own == workers[0]), backend_for(workers)
    variables = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), interface_of(address))
    with _by_default(variables | {"TORCH_NCCL_ASYNC_ERROR_HANDLING": "0"}):  # as aborting needs
        distributed.init_process_group(backend, store=store, rank=workers.index(own), world_size=len(workers))
        if backend == "nccl":
            with failing_together(store, distributed.distributed_c10d._abort_process_group, group.wait):
                yield group
            group.wait()
            distributed.destroy_process_group()
            return
        try:
            yield group
            group.wait()  # nobody hangs up on a worker that is still receiving
        finally:
            distributed.destroy_process_group()  # which ends the waiting of the others, if this one has failed
