-- Who made a write that leaves no lasting row of its own to say so. It commits with that write.
CREATE TABLE deed (
    id      uuid NOT NULL DEFAULT gen_random_uuid(),
    at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    kind    text NOT NULL,
    actor   text NOT NULL,
    action  text NOT NULL,
    subject text NOT NULL,
    label   text,
    detail  text,
    PRIMARY KEY (kind, at, id)
);

-- A letter's own row keeps only the last of these.
CREATE FUNCTION record_closed_letter() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO deed (kind, actor, action, subject, label)
    VALUES ('repairs', NEW.closed_by, 'dead_letter_' || NEW.status, NEW.id, NEW.topic);
    RETURN NULL;
END $$;
CREATE TRIGGER record_closed_letter AFTER UPDATE OF status ON dead_letter FOR EACH ROW
    WHEN (NEW.status <> OLD.status AND NEW.closed_by IS NOT NULL)
    EXECUTE FUNCTION record_closed_letter();
