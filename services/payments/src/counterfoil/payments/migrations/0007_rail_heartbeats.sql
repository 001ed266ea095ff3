-- When a process that runs the rail last saw that the rail had work to do.
CREATE TABLE rail_heartbeat (
    rail text PRIMARY KEY,
    at   timestamptz NOT NULL
);

-- Its payment is parked as `rail_not_running`. It stays due, so it goes on when the rail runs again.
ALTER TABLE dispatch ADD COLUMN unattended boolean NOT NULL DEFAULT false;
