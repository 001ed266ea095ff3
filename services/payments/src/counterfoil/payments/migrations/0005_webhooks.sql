CREATE TABLE webhook_endpoint (
    id            uuid PRIMARY KEY,
    url           text NOT NULL,
    -- NULL for every type, those of later releases included.
    types         text[],
    description   text,
    status        text NOT NULL DEFAULT 'enabled' CHECK (status IN ('enabled', 'disabled')),
    actor         text NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    changed_by    text,
    changed_at    timestamptz,
    -- Nothing is sent before this: the receiver asked for a pause, or is down.
    resting_until timestamptz
);
CREATE INDEX webhook_endpoint_by_time ON webhook_endpoint (created_at, id);
CREATE INDEX webhook_endpoint_enabled ON webhook_endpoint (id) WHERE status = 'enabled';

-- `id` is that of the request that made it: the endpoint's creation, or a rotation.
CREATE TABLE webhook_secret (
    id          uuid PRIMARY KEY,
    endpoint    uuid NOT NULL REFERENCES webhook_endpoint,
    fingerprint bytea NOT NULL,
    secret      text NOT NULL,
    actor       text NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at  timestamptz NOT NULL DEFAULT 'infinity'
);
CREATE INDEX webhook_secret_by_time ON webhook_secret (created_at, id);
CREATE INDEX webhook_secret_by_endpoint ON webhook_secret (endpoint, expires_at);

-- Outbox rows that have yet to be split into deliveries.
CREATE TABLE webhook_backlog (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    endpoints  uuid[] NOT NULL,
    messages   bytea COMPRESSION lz4 NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
) WITH (
    -- As for the outbox: rows are short-lived, and truncating the file would stall payments.
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 1000,
    vacuum_truncate = off,
    toast.vacuum_truncate = off
);

CREATE TABLE webhook_delivery (
    id         uuid PRIMARY KEY,
    endpoint   uuid NOT NULL,
    type       text NOT NULL,
    subject    text NOT NULL,
    status     text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'delivered', 'failed')),
    created_at timestamptz NOT NULL,
    -- When it was made or last replayed. `tries` and retention count from here.
    queued_at  timestamptz NOT NULL DEFAULT now(),
    tries      integer NOT NULL DEFAULT 0,
    -- The next try. While one is under way, the end of its lease.
    due_at     timestamptz CHECK ((due_at IS NOT NULL) = (status = 'pending')),
    attempts   jsonb NOT NULL DEFAULT '[]',
    body       bytea NOT NULL
);
CREATE INDEX webhook_delivery_due ON webhook_delivery (endpoint, due_at) WHERE status = 'pending';
CREATE INDEX webhook_delivery_by_time ON webhook_delivery (endpoint, created_at, id);
CREATE INDEX webhook_delivery_undelivered ON webhook_delivery (endpoint, status, created_at, id)
    WHERE status <> 'delivered';
CREATE INDEX webhook_delivery_by_subject ON webhook_delivery (subject);
CREATE INDEX webhook_delivery_by_age ON webhook_delivery (queued_at);

-- With no endpoint enabled, this look-up for each batch of events is all that webhooks cost.
CREATE FUNCTION keep_for_webhooks() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- Enabling an endpoint takes this lock exclusively. So a transaction either commits before
    -- the endpoint does, or sees it in the next statement.
    PERFORM pg_advisory_xact_lock_shared(hashtext('webhooks ' || current_schema()));
    INSERT INTO webhook_backlog (endpoints, messages)
    SELECT array_agg(id), NEW.messages FROM webhook_endpoint WHERE status = 'enabled'
    HAVING count(*) > 0;
    RETURN NULL;
END $$;
CREATE TRIGGER keep_for_webhooks AFTER INSERT ON outbox
    FOR EACH ROW WHEN (NEW.topic = 'payments.events') EXECUTE FUNCTION keep_for_webhooks();
