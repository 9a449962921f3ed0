import json
import random

import pytest

from kuntur.api.job import JobStatus
from kuntur.api.notations.indexes import IndexSet
from kuntur.scheduling.model.task_history import Tries
from kuntur.scheduling.model.tasks import Tasks
from kuntur.translation.progress import most_bytes_written, read_tasks, write_tasks


def restarted(tasks):
    again = Tasks(tasks.selected)
    again.live = tasks.live
    again.restore(read_tasks(JobStatus.model_validate(write_tasks(tasks))))
    return again


@pytest.mark.parametrize("seed", range(20))
def test_the_saved_record_loses_nothing_and_stays_within_its_bound(seed):
    dice = random.Random(seed)
    tasks = Tasks(IndexSet(dice.sample(range(300), 150)))
    idle, ended = set(tasks.selected), dict.fromkeys(tasks.selected, 0)

    while idle or tasks.live:
        if idle and (not tasks.live or dice.random() < 0.55):
            index = tasks.next_idle()
            assert (index, tasks.tries(index).ended) == (min(idle), ended[index])
            idle.remove(index)
            tasks.begin(index)
        else:
            index = dice.choice(sorted(tasks.live))
            tasks.live.remove(index)
            ended[index] += 1
            if dice.random() < 0.4:
                idle.add(index)
                tasks.put_back(index, Tries(ended[index]))
            else:
                tasks.finish(index, succeeded=dice.random() < 0.7)
            assert tasks.is_counted(index, ended[index] - 1)
        if dice.random() < 0.1:
            tasks = restarted(tasks)
            saved = write_tasks(tasks)
            text = json.dumps([saved[field] for field in ("succeededIndexes", "failedIndexes", "attempts")])
            assert len(text) <= most_bytes_written(tasks.selected)
        assert tasks.idle == len(idle)

    assert write_tasks(tasks)["attempts"] is None
