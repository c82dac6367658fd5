"""kpctl from Python."""

import sys
from pathlib import Path

import handlers
from work import BOOTSTRAP, GROUP, TOPIC

import kpctl


def consume():
    with kpctl.Consumer(BOOTSTRAP, GROUP, kpctl.Route(TOPIC, handlers.parse)) as consumer:
        consumer.run()


def produce(topic, file):
    with kpctl.Producer(BOOTSTRAP) as producer, Path(file).open("rb") as lines:
        for line in lines:
            producer.send(topic, line[:-1])


def scan(topic):
    with kpctl.DeadLetterQueue(kpctl.Cluster(BOOTSTRAP), topic) as queue:
        print(sum(1 for _ in queue.select(kpctl.Selection(error="OperationalError"))))


def replay(topic):
    with kpctl.DeadLetterQueue(kpctl.Cluster(BOOTSTRAP), topic) as queue:
        kpctl.run_replay(queue, kpctl.plan_replay(queue, kpctl.Selection()))


def discard(topic):
    with kpctl.DeadLetterQueue(kpctl.Cluster(BOOTSTRAP), topic) as queue:
        print(kpctl.run_marks(queue, kpctl.plan_discard(queue, kpctl.Selection())).marked)


globals()[sys.argv[1]](*sys.argv[2:])
