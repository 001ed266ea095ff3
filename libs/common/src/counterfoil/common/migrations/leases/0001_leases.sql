CREATE TABLE lease (
    name       text PRIMARY KEY,
    -- Rises with each holder, so that one who was paused finds that it has a successor.
    epoch      bigint NOT NULL,
    expires_at timestamptz NOT NULL
);
