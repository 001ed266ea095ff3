"""PostgreSQL and Kafka from testcontainers, in Compose's images. Each gives its URL."""

from contextlib import contextmanager
from secrets import token_hex

from testcontainers.community.postgres import PostgresContainer
from testcontainers.core.container import DockerContainer

from counterfoil.cli.stack import ports
from support.deployed import composed


@contextmanager
def postgres():
    image, password = composed()["postgres"]["image"], token_hex(24)
    with PostgresContainer(image, username="postgres", password=password, driver=None) as container:
        yield container.get_connection_url()


@contextmanager
def kafka():
    """A plain container, because testcontainers' own class refuses Apache's image of Kafka 4."""
    port, password = ports.free_span(), token_hex(24)
    container = DockerContainer(composed()["kafka"]["image"], env=kafka_variables(port, password))
    # The broker must know the port by which its clients reach it, so Docker cannot choose one.
    with container.with_bind_ports(port, port):
        yield f"kafka://test:{password}@127.0.0.1:{port}"


def kafka_variables(port, password):
    """Compose's, with a password, since some tests give a wrong one."""
    return composed()["kafka"]["environment"] | {
        "KAFKA_LISTENERS": f"CLIENT://:{port},CONTROLLER://127.0.0.1:9093",
        "KAFKA_ADVERTISED_LISTENERS": f"CLIENT://127.0.0.1:{port}",
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "CLIENT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
        "KAFKA_INTER_BROKER_LISTENER_NAME": "CLIENT",
        "KAFKA_SASL_ENABLED_MECHANISMS": "PLAIN",
        "KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL": "PLAIN",
        "KAFKA_LISTENER_NAME_CLIENT_PLAIN_SASL_JAAS_CONFIG": (
            "org.apache.kafka.common.security.plain.PlainLoginModule required "
            f'username="test" password="{password}" user_test="{password}";'
        ),
    }
