-- Samples by round and state
SELECT campaign, round, count(*) AS samples,
    count(*) FILTER (state = 'measured') AS measured,
    count(*) FILTER (state = 'pending') AS pending,
    count(*) FILTER (state = 'failed') AS failed,
    count(*) FILTER (state = 'cancelled') AS cancelled
FROM samples
WHERE $campaign IS NULL OR campaign = $campaign
GROUP BY campaign, round
ORDER BY campaign, round;
