-- What a writer reads once it has its locks. As a function it can share their statement, and still
-- see what was committed while it waited for them.
CREATE FUNCTION begin_deciding(
    ids uuid[], wanted integer, witness uuid,
    -- The record numbers of the ids that have an outcome, and so many new ones.
    OUT used bigint[], OUT numbers bigint[],
    OUT now timestamptz, OUT epoch integer, OUT day date, OUT closed_through date,
    OUT restoring boolean, OUT witnessed boolean
) LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    SELECT array(SELECT number FROM outcome WHERE id = ANY(ids)),
           array(SELECT nextval('record_number') FROM generate_series(1, wanted)),
           clock_timestamp(), b.epoch, b.day, b.closed_through,
           EXISTS (SELECT FROM restore WHERE ended_at IS NULL),
           witness IS NULL OR EXISTS (SELECT FROM outcome WHERE id = witness)
    INTO used, numbers, now, epoch, day, closed_through, restoring, witnessed
    FROM books b;
END $$;
