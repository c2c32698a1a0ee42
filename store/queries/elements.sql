-- How often each element was tried, and in what amounts
SELECT campaign, element, count(*) AS samples,
    min(wt_pct) AS least_wt_pct, max(wt_pct) AS most_wt_pct,
    min(at_pct) AS least_at_pct, max(at_pct) AS most_at_pct
FROM compositions JOIN samples USING (campaign, sample)
WHERE state IN ('measured', 'failed') AND wt_pct > 0 AND ($campaign IS NULL OR campaign = $campaign)
GROUP BY campaign, element
ORDER BY campaign, count(*) DESC, element;
