-- Heats melted, cost spent and cost committed, by round
SELECT campaign, round, heats, spent, committed, total_spent
FROM derived.costs
WHERE $campaign IS NULL OR campaign = $campaign
ORDER BY campaign, round;
