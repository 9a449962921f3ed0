"""Submitting and finding work from a program."""

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from kuntur.client.cluster.access import Cluster
from kuntur.client.cluster.naming import WORK, find, workflow_of
from kuntur.client.library.job import Job
from kuntur.client.library.session import Session
from kuntur.client.pool.policy import read_policy
from kuntur.client.run.options import Run
from kuntur.client.run.planning import Plan
from kuntur.client.submit.drafts import Draft
from kuntur.client.submit.reading import Request, read_drafts
from kuntur.client.submit.sending import submission
from kuntur.errors import UserError
from kuntur.kube.connection import connect

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]
Manifest = PathLike | Mapping[str, Any]


class Client:
    """Runs work in one namespace of a cluster.

        job = Client().run(["python", "fit.py", "{}"], each="data/*.csv", inputs="fit.py")
        if job.wait().ok:
            job.fetch("results")

    The defaults are those of the commands: the kubeconfig's current context, and its namespace. A client
    keeps no connection open, so it need not be closed. Whatever a command would report as an error raises
    `UserError`.
    """

    def __init__(
        self, *, namespace: str | None = None, context: str | None = None, kubeconfig: PathLike | None = None
    ) -> None:
        connection = connect(kubeconfig=Path(kubeconfig) if kubeconfig else None, context=context)
        self._chosen_namespace = namespace
        self._session = Session(connection, namespace or connection.namespace)

    @property
    def namespace(self) -> str:
        return self._session.namespace

    def run(
        self,
        command: Sequence[PathLike | float],
        *,
        image: str | None = None,
        name: str | None = None,
        cpus: float | str | None = None,
        memory: str | int | None = None,
        grow_memory: str | int | None = None,
        gpus: int = 0,
        nodes: int | None = None,
        topology: str | None = None,
        prefer_topology: str | None = None,
        time: str | timedelta | None = None,
        job_class: str | None = None,
        retries: int = 0,
        requirements: str | None = None,
        env: Mapping[str, object] | None = None,
        count: int | None = None,
        each: Paths | None = None,
        each_line: PathLike | None = None,
        grid: Mapping[str, Iterable[object]] | None = None,
        volumes: str | Iterable[str] = (),
        secrets: str | Iterable[str] = (),
        inputs: Paths = (),
        outputs: Paths = (),
        after: str | Iterable[str] = (),
    ) -> Job:
        """Upload the inputs and submit a command as a Job, as `kuntur run` does. It does not wait.

        Args:
            command: The program and its arguments, as a list. No shell reads them.
            image: The container image. The default is the Policy's `defaultImage`.
            name: The Job's name. The default is made from the command.
            cpus: The CPUs of each task. The default is 1.
            memory: The memory of each task, such as "2G".
            grow_memory: Double the memory of a task that is killed for it, up to this amount.
            gpus: The GPUs of each task.
            nodes: Run a gang of this many tasks, each on its own machine. A sweep then has a gang for
                each of its values.
            topology: A node label that must have one value on all the machines of a gang.
            prefer_topology: A node label that should have few values on the machines of a gang.
            time: The longest that a task may run, such as "90m" or "1:30:00".
            job_class: The job class. The default is the Policy's default class, if it has one.
            retries: How many times a failed task runs again.
            requirements: A ClassAd expression that must be true of a task's machine.
            env: Environment variables for every task.
            count: The number of tasks. `{}` in the command is the task's index.
            each: Patterns or paths. Each matching file gets a task, and `{}` is its path.
            each_line: A file in which each line gets a task. `{}` is the line.
            grid: The values of each variable K. Each combination gets a task, and `{K}` is the value.
            volumes: Claims to mount, each written as "CLAIM:PATH".
            secrets: Secrets whose keys become environment variables.
            inputs: Files and folders, inside the current folder, that every task gets.
            outputs: The paths to bring back. The default is every new or changed file.
            after: The Jobs to wait for, each written as "NAME", "NAME:Failed" or "NAME:Finished".
        """
        if isinstance(command, str):
            raise UserError(f"the command is a list of words, such as {command.split()[:10]}")
        patterns = [] if each is None else _texts(each)
        if each is not None and not patterns:
            raise UserError("each: there are no paths in it, so there would be no tasks")
        plan = Plan(
            Run(
                _texts(command),
                image=image,
                name=name,
                cpus=cpus,
                memory=memory,
                grow_memory=grow_memory,
                gpus=gpus,
                nodes=nodes,
                topology=topology,
                prefer_topology=prefer_topology,
                time=time,
                job_class=job_class,
                retries=retries,
                requirements=requirements,
                env={key: str(value) for key, value in (env or {}).items()},
                count=count,
                each=patterns,
                each_line=None if each_line is None else os.fspath(each_line),
                grid={key: _texts(values) for key, values in (grid or {}).items()},
                volumes=_texts(volumes),
                secrets=_texts(secrets),
                inputs=_texts(inputs),
                outputs=_texts(outputs),
                after=_texts(after),
            )
        )

        async def start(cluster: Cluster) -> list[Job]:
            return await self._send(cluster, await plan.for_cluster(cluster))

        return self._session.call(start)[0]

    def submit(
        self,
        manifest: Manifest,
        *,
        name: str | None = None,
        image: str | None = None,
        volume: str | None = None,
        max_jobs: int | None = None,
        getenv: bool = False,
        proxy: bool = False,
        after: str | Iterable[str] = (),
    ) -> Job:
        """Submit one Job or Workflow, as `kuntur submit` does.

        `manifest` is a dict, or the path of a manifest or of an HTCondor submit or DAG file. `after` is as
        for `run`, and the options from `image` to `proxy` are for HTCondor's files.
        """
        drafts = self._read([manifest], self._request(image, volume, max_jobs, name, getenv, proxy, after))
        if (count := sum(draft.is_work for draft in drafts)) > 1:
            raise UserError(f"the manifest holds {count} Jobs and Workflows; use submit_all")
        return self._session.call(lambda cluster: self._send(cluster, drafts))[0]

    def submit_all(
        self,
        *manifests: Manifest,
        image: str | None = None,
        volume: str | None = None,
        max_jobs: int | None = None,
        getenv: bool = False,
        proxy: bool = False,
        after: str | Iterable[str] = (),
    ) -> list[Job]:
        """Submit all the Jobs, Workflows and ConfigMaps in the manifests, or none of them."""
        drafts = self._read(manifests, self._request(image, volume, max_jobs, None, getenv, proxy, after))
        return self._session.call(lambda cluster: self._send(cluster, drafts))

    def job(self, name: str) -> Job:
        """Find a Job, a Workflow or WORKFLOW/STEP by its name."""
        return Job(self._session, self._session.call(lambda cluster: find(cluster, name)))

    def jobs(self, selector: str | None = None) -> list[Job]:
        """List the Jobs and Workflows, or those that match a label selector such as "study=walks"."""

        async def listed(cluster: Cluster) -> list[Job]:
            found = [each for plural in WORK for each in await cluster.summaries(plural, selector)]
            return [Job(self._session, each) for each in found if not workflow_of(each)]

        return self._session.call(listed)

    def _request(
        self,
        image: str | None,
        volume: str | None,
        max_jobs: int | None,
        name: str | None,
        getenv: bool,
        proxy: bool,
        after: str | Iterable[str],
    ) -> Request:
        return Request(
            image,
            volume,
            max_jobs,
            name,
            self._chosen_namespace,
            policy=lambda: self._session.call(read_policy),
            has_gateway=lambda: bool(self._session.call(Cluster.gateway)),
            copy_environment=getenv,
            copy_proxy=proxy,
            after=_texts(after),
        )

    def _read(self, manifests: Iterable[Manifest], request: Request) -> list[Draft]:
        sources = [each if isinstance(each, Mapping) else os.fspath(each) for each in manifests]
        drafts, problems = read_drafts(sources, request)
        if problems:
            raise UserError(*problems)
        return drafts

    async def _send(self, cluster: Cluster, drafts: list[Draft]) -> list[Job]:
        async with submission(cluster, drafts) as submitted:
            return [Job(self._session, body, submitted.at) for body in submitted.work]


def _texts(given: object) -> list[str]:
    """One value or many, as a list of strings."""
    return [*map(str, given if isinstance(given, Iterable) and not isinstance(given, str) else [given])]
