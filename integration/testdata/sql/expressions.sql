n / 2; n % 2; -n; n * 1.10; d / 3; 1 / d; n / 3.0; d % 0.3; f / 3; d + f; 2 ^ (n % 9); n & 3; n << 2
round(d); round(d, -1); round(f); trunc(d, 1); floor(d); ceil(d); floor(f); sign(d); sign(f); abs(d); div(d, 0.3); mod(n, 4); round(n) / 2
sqrt(abs(f)); ln(abs(f)); power(f, 2); exp(1.0::float8); log(abs(f)); 9223372036854775807 + 0 * n; 9223372036854775808 + n; 1e3 / n
d::int; f::bigint; f::text; d::text; f::numeric; n::text::int; d::numeric(12, 1); (n > 0)::int; n::int::bool; s::varchar(3); '1.50'::numeric * n; 'yes'::bool
length(s); octet_length(s); substring(s from 3 for 4); substring(s, -1, 4); substring(s from '[0-9]+'); right(s, 3); right(s, -3); left(s, 40); reverse(s); md5(s)
position('a' in s); trim(both ' t' from s); ltrim(s); rtrim(s, '12'); rpad(s, 18, 'xy'); lpad(s, 2); repeat('ab', n::int % 5); translate(s, 'ab ', 'X'); initcap('two WORDS-x')
split_part(s, ' ', -1); concat_ws('-', n, null, s, n > 0); starts_with(s, 'Gr'); s || d || (n > 0); s like '%a\_b\%%'; s ilike 'gr%'; s not like '_'; s ~* 'TWO\s+'; s !~ '\d'
regexp_replace(s, '(\w)(\d)', '\2\1$', 'g'); (regexp_match(s, '(a)_(z)?(b)'))[3]; regexp_match(s, 'w.')::text; regexp_like(s, 'g', 'i'); regexp_count(s, ' '); regexp_substr(s, 'a|a_b')
regexp_split_to_array(s, ',\s*')::text; cardinality(string_to_array(s, ' ')); array_length(string_to_array(s, ' '), 1); array_to_string(array[n, null, 2], '+'); n = any(array[7, null]); n <> all(array[1, 2])
j::jsonb ->> 'id'; (j::jsonb -> 'a' -> 'b' ->> -1); j::jsonb #>> '{a,b,0}'; jsonb_typeof(j::jsonb -> 'no'); j::jsonb ->> 'no'; jsonb_array_length(j::jsonb #> '{a,b}'); j::jsonb ? 'no'
(j::jsonb ->> 'id')::int + 1; jsonb_extract_path_text(j::jsonb, 'a', 'b', '2'); jsonb_build_object('n', n, 'text', s)::text; to_jsonb(s)::text
t + interval '1 month'; t - interval '1 year 2 days 3:04:05'; t + interval '1.5 hours'; t + interval '10' minute; (t - timestamptz '2026-01-01 00:00+01')::text; t > '2026-02-01'
date_trunc('week', t); date_trunc('quarter', t); date_trunc('day', t, 'Europe/Paris'); date_trunc('hour', t, 'Asia/Kolkata'); date_bin('15 minutes', t, '2001-01-01 00:05Z')
extract(epoch from t); extract(dow from t); extract(week from t); extract(second from t); extract(milliseconds from t); date_part('doy', t); extract(epoch from interval '1 year 1 mon 2 days' * (n % 9))
(t at time zone 'Europe/Paris')::text; t::timestamp at time zone 'Europe/Paris'; extract(hour from t at time zone 'America/New_York'); t::text; t::date::text; (t::date + 30)::text; t::date - date '2026-01-01'
to_char(t, 'YYYY-MM-DD"T"HH24:MI:SS.MS'); to_char(t, 'Dy, FMDD Mon YY HH12 am'); to_char(t, 'Month FMDAY IW Q DDD'); to_timestamp(d); make_date(2024, 2, 29)::text
(interval '1 day' * n)::text; (interval '1 month' / 7)::text; (interval '-1 day 2 hours' + interval '3 mons')::text; interval '1 day' = interval '24 hours'; ('2026-06-01 10:00+02'::timestamp)::text
n is null; (n > 0) is unknown; (n > 0) is false; n not between 0 and 10; n in (7, 8); nullif(n, 7); coalesce(d, 1) / 2; greatest(n, d, null); least(s, 'h'); n > 0 or null; n > 0 and null
