SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA plain;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE plain.cairn_commits (
    deployment text NOT NULL,
    serial bigint NOT NULL,
    run bigint NOT NULL,
    lineage text NOT NULL,
    digest bigint NOT NULL,
    release text NOT NULL,
    objects bigint NOT NULL,
    holder text
);
CREATE TABLE plain.cairn_format (
    format integer NOT NULL
);
CREATE TABLE plain.cairn_locks (
    deployment text NOT NULL,
    holder text NOT NULL
);
CREATE TABLE plain.cairn_records (
    id bytea NOT NULL,
    deployment text NOT NULL,
    key text NOT NULL,
    body text NOT NULL
);
CREATE TABLE plain.cairn_undo (
    deployment text NOT NULL,
    serial bigint NOT NULL,
    key text NOT NULL,
    body text
);
COPY plain.cairn_commits (deployment, serial, run, lineage, digest, release, objects, holder) FROM stdin;
default	1	1	f83b924b-489a-4dc6-808e-747b70c008db	-7700439120266576265	0.1.0	1	{"format":1,"content":{"who":"tester@vm","process":19208,"description":"apply","since":"2027-01-08T05:57:45.891420228Z"}}
default	2	1	f83b924b-489a-4dc6-808e-747b70c008db	-6390289849167899328	0.1.0	1	\N
default	3	1	f83b924b-489a-4dc6-808e-747b70c008db	-8555023105826069129	0.1.0	1	\N
default	4	1	f83b924b-489a-4dc6-808e-747b70c008db	2364769920112001186	0.1.0	1	\N
default	5	1	f83b924b-489a-4dc6-808e-747b70c008db	1092594427607288296	0.1.0	0	\N
default	6	6	f83b924b-489a-4dc6-808e-747b70c008db	-7014917611793789057	0.1.0	2	{"format":1,"content":{"who":"tester@vm","process":19227,"description":"apply","since":"2027-01-08T05:57:46.039443932Z"}}
default	7	6	f83b924b-489a-4dc6-808e-747b70c008db	-1810226824816648824	0.1.0	1	\N
default	8	6	f83b924b-489a-4dc6-808e-747b70c008db	-3515273293053767583	0.1.0	1	\N
default	9	6	f83b924b-489a-4dc6-808e-747b70c008db	-1147049304195484363	0.1.0	1	\N
default	10	6	f83b924b-489a-4dc6-808e-747b70c008db	8771003338334130966	0.1.0	1	\N
default	11	6	f83b924b-489a-4dc6-808e-747b70c008db	-8052390854595596053	0.1.0	0	\N
default	12	12	f83b924b-489a-4dc6-808e-747b70c008db	-374083019502882625	0.1.0	1	{"format":1,"content":{"who":"tester@vm","process":19238,"description":"apply","since":"2027-01-08T05:57:46.191172864Z"}}
default	13	12	f83b924b-489a-4dc6-808e-747b70c008db	4126125163507767311	0.1.0	1	\N
default	14	12	f83b924b-489a-4dc6-808e-747b70c008db	-5533201209539903003	0.1.0	1	\N
default	15	12	f83b924b-489a-4dc6-808e-747b70c008db	-3711042958160742611	0.1.0	1	\N
default	16	12	f83b924b-489a-4dc6-808e-747b70c008db	126133313395565475	0.1.0	1	\N
default	17	12	f83b924b-489a-4dc6-808e-747b70c008db	-5427641085315043833	0.1.0	1	\N
default	18	12	f83b924b-489a-4dc6-808e-747b70c008db	6724240768486738993	0.1.0	0	\N
default	19	19	f83b924b-489a-4dc6-808e-747b70c008db	7524931955045976343	0.1.0	1	{"format":1,"content":{"who":"tester@vm","process":19250,"description":"apply","since":"2027-01-08T05:57:46.35861485Z"}}
default	20	19	f83b924b-489a-4dc6-808e-747b70c008db	3687755683489668257	0.1.0	1	\N
default	21	19	f83b924b-489a-4dc6-808e-747b70c008db	3220218661201263477	0.1.0	1	\N
default	22	19	f83b924b-489a-4dc6-808e-747b70c008db	8383610610294720835	0.1.0	1	\N
default	23	19	f83b924b-489a-4dc6-808e-747b70c008db	8844965208426381853	0.1.0	2	\N
default	24	19	f83b924b-489a-4dc6-808e-747b70c008db	-8953728918619373068	0.1.0	0	\N
default	25	25	f83b924b-489a-4dc6-808e-747b70c008db	5582326909998004546	0.1.0	2	{"format":1,"content":{"who":"tester@vm","process":19281,"description":"apply","since":"2027-01-08T05:57:46.483717074Z"}}
default	26	25	f83b924b-489a-4dc6-808e-747b70c008db	3861033714123892525	0.1.0	1	\N
default	27	25	f83b924b-489a-4dc6-808e-747b70c008db	-8525271330722483575	0.1.0	1	\N
default	28	25	f83b924b-489a-4dc6-808e-747b70c008db	9040870185657442611	0.1.0	2	\N
default	29	25	f83b924b-489a-4dc6-808e-747b70c008db	69051400319838901	0.1.0	0	\N
default	30	30	f83b924b-489a-4dc6-808e-747b70c008db	7729802356517823770	0.1.0	1	{"format":1,"content":{"who":"tester@vm","process":19319,"description":"apply","since":"2027-01-08T05:57:46.622358775Z"}}
default	31	30	f83b924b-489a-4dc6-808e-747b70c008db	1177937193093443221	0.1.0	1	\N
default	32	30	f83b924b-489a-4dc6-808e-747b70c008db	-5201016214921308507	0.1.0	1	\N
default	33	30	f83b924b-489a-4dc6-808e-747b70c008db	1462025514917692101	0.1.0	1	\N
default	34	30	f83b924b-489a-4dc6-808e-747b70c008db	-1763776037040455054	0.1.0	2	\N
default	35	30	f83b924b-489a-4dc6-808e-747b70c008db	6513193845153253885	0.1.0	0	\N
\.
COPY plain.cairn_format (format) FROM stdin;
1
\.
COPY plain.cairn_locks (deployment, holder) FROM stdin;
default	{"format":1,"content":{"who":"tester@vm","process":19319,"description":"apply","since":"2027-01-08T05:57:46.622358775Z"}}
\.
COPY plain.cairn_records (id, deployment, key, body) FROM stdin;
\\x91723109cfb4d922e9d9f29a88233a8e296353dc057042dd7acde321d24841e5	default	schema 99ebe34d19b127c4	{"attributes":{"id":{"ty":"string","nested":null,"required":false,"optional":false,"computed":true,"sensitive":false,"write_only":false,"deprecated":false},"input":{"ty":"dynamic","nested":null,"required":false,"optional":true,"computed":false,"sensitive":false,"write_only":false,"deprecated":false},"output":{"ty":"dynamic","nested":null,"required":false,"optional":false,"computed":true,"sensitive":false,"write_only":false,"deprecated":false},"triggers_replace":{"ty":"dynamic","nested":null,"required":false,"optional":true,"computed":false,"sensitive":false,"write_only":false,"deprecated":false}},"blocks":{},"deprecated":false}
\\xc3e08a187b7f4a6eea10fcda8345eb65b8bf33148ea2708720047dace8431cb0	default	component component.app["a"]	{"inputs":{"text":"first"},"outputs":{"text":"first"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"kIfA3YvccATDpAchayYJCw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"CgizLJHMCCwmvhusm0mFmQ"}}
\\x9a465cef9b5a455a1812874f980ea8622dbf12e09059bfc84ac5115847a22ef3	default	component component.app["b"]	{"inputs":{"text":"first"},"outputs":{"text":"first"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"kIfA3YvccATDpAchayYJCw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"fIkMxpKzPD64rsJeY8cPGQ"}}
\\x83403a4059267c1a02cefc2001696bc17c6a9a7c5ececcfd3fe4666ca5ad6d33	default	root	{"variables":{"text":"first"},"outputs":{"secret":["sensitive","hidden"],"texts":["map","string","a","first","b","first"]}}
\\xb9db2b65139d16eb95b4cdeef0c047e6a6283e5919c00b9e11bbd3e9b5bf55cd	default	object component.app["b"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"820d14a7-13af-4f5a-824d-8b2fd1b7c799","input":{"value":"first","type":"string"},"output":{"value":"first","type":"string"},"triggers_replace":null},"dependencies":[]}
\\x0ce01e86a45a723857f0916464a7a3bf6af4561dd78621596c1db61469905c97	default	object component.app["a"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"9cd5672b-1a9c-4036-9fa0-2892e2a430c7","input":{"value":"first","type":"string"},"output":{"value":"first","type":"string"},"triggers_replace":null},"dependencies":[]}
\\x875dc6de0490af0e244ae22b3f0c394b9d6c0ce831f9a69324d50d745f892d13	default	object component.app["a"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"a14dffa3-07fd-4e54-9080-4b343c9bad19","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"first","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
\\x1ca2f46321b8dc36fe6d34c044c6b46f40b8d94585ed6f55587043ef27579a70	default	object component.app["b"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"987fcb97-e45b-43c0-9808-dc682d5ffb64","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"first","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
\.
COPY plain.cairn_undo (deployment, serial, key, body) FROM stdin;
default	1	component component.app["a"]	\N
default	1	component component.app["b"]	\N
default	1	object component.app["a"].terraform_data.updated	\N
default	1	schema 99ebe34d19b127c4	\N
default	2	object component.app["b"].terraform_data.updated	\N
default	3	object component.app["a"].terraform_data.replaced	\N
default	4	object component.app["b"].terraform_data.replaced	\N
default	5	component component.app["a"]	{"inputs":{"text":"run1"},"outputs":{},"dependencies":[]}
default	5	component component.app["b"]	{"inputs":{"text":"run1"},"outputs":{},"dependencies":[]}
default	5	root	\N
default	6	component component.app["a"]	{"inputs":{"text":"run1"},"outputs":{"text":"run1"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"xwscUfUNPHn6pMZK/Mzbtw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"9mzoYy0hAGZgY6PHd2+Wbg"}}
default	6	component component.app["b"]	{"inputs":{"text":"run1"},"outputs":{"text":"run1"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"xwscUfUNPHn6pMZK/Mzbtw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"kdG21P1ASNkiiSA1+k3l1A"}}
default	6	object component.app["a"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"dd0dff85-459b-4d93-ac22-ed6257a585f7","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"run1","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	6	object component.app["b"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"c6be501d-af2f-4ec8-9f18-254dfebd7a55","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"run1","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	7	object component.app["b"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"820d14a7-13af-4f5a-824d-8b2fd1b7c799","input":{"value":"run1","type":"string"},"output":{"value":"run1","type":"string"},"triggers_replace":null},"dependencies":[]}
default	8	object component.app["a"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"9cd5672b-1a9c-4036-9fa0-2892e2a430c7","input":{"value":"run1","type":"string"},"output":{"value":"run1","type":"string"},"triggers_replace":null},"dependencies":[]}
default	9	object component.app["b"].terraform_data.replaced	\N
default	10	component component.app["b"]	{"inputs":{"text":"run2"},"outputs":{"text":"run1"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"xwscUfUNPHn6pMZK/Mzbtw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"kdG21P1ASNkiiSA1+k3l1A"}}
default	10	object component.app["a"].terraform_data.replaced	\N
default	11	component component.app["a"]	{"inputs":{"text":"run2"},"outputs":{"text":"run1"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"xwscUfUNPHn6pMZK/Mzbtw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"9mzoYy0hAGZgY6PHd2+Wbg"}}
default	11	root	{"variables":{"text":"run1"},"outputs":{"secret":["sensitive","hidden"],"texts":["map","string","a","run1","b","run1"]}}
default	12	component component.app["a"]	{"inputs":{"text":"run2"},"outputs":{"text":"run2"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"0NJfU6HByRsijau+i77YVQ","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"cikKDveWaIJEh2ytAQjI7g"}}
default	12	component component.app["b"]	{"inputs":{"text":"run2"},"outputs":{"text":"run2"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"0NJfU6HByRsijau+i77YVQ","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"WCbKqgsJYY2E5GAnBclVUw"}}
default	12	object component.app["b"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"7b02f189-c1ac-4229-93a1-c373b0a12843","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"run2","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	13	object component.app["a"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"d52bdab3-0ffe-4f4a-afe3-294b8879383c","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"run2","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	14	object component.app["b"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"820d14a7-13af-4f5a-824d-8b2fd1b7c799","input":{"value":"run2","type":"string"},"output":{"value":"run2","type":"string"},"triggers_replace":null},"dependencies":[]}
default	15	object component.app["a"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"9cd5672b-1a9c-4036-9fa0-2892e2a430c7","input":{"value":"run2","type":"string"},"output":{"value":"run2","type":"string"},"triggers_replace":null},"dependencies":[]}
default	16	object component.app["b"].terraform_data.replaced	\N
default	17	object component.app["a"].terraform_data.replaced	\N
default	18	component component.app["a"]	{"inputs":{"text":"run3"},"outputs":{"text":"run2"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"0NJfU6HByRsijau+i77YVQ","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"cikKDveWaIJEh2ytAQjI7g"}}
default	18	component component.app["b"]	{"inputs":{"text":"run3"},"outputs":{"text":"run2"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"0NJfU6HByRsijau+i77YVQ","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"WCbKqgsJYY2E5GAnBclVUw"}}
default	18	root	{"variables":{"text":"run2"},"outputs":{"secret":["sensitive","hidden"],"texts":["map","string","a","run2","b","run2"]}}
default	19	component component.app["a"]	{"inputs":{"text":"run3"},"outputs":{"text":"run3"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"fbjamfJBlXxNRE4KXScaEw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"W8MIJgF13S71INF5mKBayg"}}
default	19	component component.app["b"]	{"inputs":{"text":"run3"},"outputs":{"text":"run3"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"fbjamfJBlXxNRE4KXScaEw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"yhwWTL99GI1gwKA75Bz1kA"}}
default	19	object component.app["a"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"51af40a3-6ae0-4c4a-83c2-a7e48cef17f8","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"run3","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	20	object component.app["b"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"d0e30a3d-07fe-49dd-91e0-3712181fbd1b","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"run3","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	21	object component.app["a"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"9cd5672b-1a9c-4036-9fa0-2892e2a430c7","input":{"value":"run3","type":"string"},"output":{"value":"run3","type":"string"},"triggers_replace":null},"dependencies":[]}
default	22	object component.app["b"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"820d14a7-13af-4f5a-824d-8b2fd1b7c799","input":{"value":"run3","type":"string"},"output":{"value":"run3","type":"string"},"triggers_replace":null},"dependencies":[]}
default	23	object component.app["a"].terraform_data.replaced	\N
default	23	object component.app["b"].terraform_data.replaced	\N
default	24	component component.app["a"]	{"inputs":{"text":"run4"},"outputs":{"text":"run3"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"fbjamfJBlXxNRE4KXScaEw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"W8MIJgF13S71INF5mKBayg"}}
default	24	component component.app["b"]	{"inputs":{"text":"run4"},"outputs":{"text":"run3"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"fbjamfJBlXxNRE4KXScaEw","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"yhwWTL99GI1gwKA75Bz1kA"}}
default	24	root	{"variables":{"text":"run3"},"outputs":{"secret":["sensitive","hidden"],"texts":["map","string","a","run3","b","run3"]}}
default	25	component component.app["a"]	{"inputs":{"text":"run4"},"outputs":{"text":"run4"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"BAnNZqwQbP8F6MuQq+ZgBg","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"TJANg/FXTGVVp+FmKkySxw"}}
default	25	component component.app["b"]	{"inputs":{"text":"run4"},"outputs":{"text":"run4"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"BAnNZqwQbP8F6MuQq+ZgBg","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"2ZOEzD30UpLuHH6DXS9b/Q"}}
default	25	object component.app["a"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"de7fafee-258a-47a7-b4d1-ff02f4209b28","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"run4","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	25	object component.app["b"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"e929108c-9b5f-496b-a3f8-4f0ee9102019","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"run4","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	26	object component.app["a"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"9cd5672b-1a9c-4036-9fa0-2892e2a430c7","input":{"value":"run4","type":"string"},"output":{"value":"run4","type":"string"},"triggers_replace":null},"dependencies":[]}
default	27	object component.app["b"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"820d14a7-13af-4f5a-824d-8b2fd1b7c799","input":{"value":"run4","type":"string"},"output":{"value":"run4","type":"string"},"triggers_replace":null},"dependencies":[]}
default	28	object component.app["a"].terraform_data.replaced	\N
default	28	object component.app["b"].terraform_data.replaced	\N
default	29	component component.app["a"]	{"inputs":{"text":"zeroth"},"outputs":{"text":"run4"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"BAnNZqwQbP8F6MuQq+ZgBg","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"TJANg/FXTGVVp+FmKkySxw"}}
default	29	component component.app["b"]	{"inputs":{"text":"zeroth"},"outputs":{"text":"run4"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"BAnNZqwQbP8F6MuQq+ZgBg","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"2ZOEzD30UpLuHH6DXS9b/Q"}}
default	29	root	{"variables":{"text":"run4"},"outputs":{"secret":["sensitive","hidden"],"texts":["map","string","a","run4","b","run4"]}}
default	30	component component.app["a"]	{"inputs":{"text":"zeroth"},"outputs":{"text":"zeroth"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"xdVdYoCPm7tDjc/Bz820Hg","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"Q8A9+UMvKMr0MW1yV31JfA"}}
default	30	component component.app["b"]	{"inputs":{"text":"zeroth"},"outputs":{"text":"zeroth"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"xdVdYoCPm7tDjc/Bz820Hg","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"kMCk/Z4tXsPTH9hIcaO98w"}}
default	30	object component.app["b"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"1e1d873b-6638-4e34-8b45-bfca6c2c7c58","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"zeroth","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	31	object component.app["a"].terraform_data.replaced	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"0893be24-61a4-41bf-9063-6f3c00bd23be","input":{"value":"hidden","type":"string"},"output":{"value":"hidden","type":"string"},"triggers_replace":{"value":"zeroth","type":"string"}},"sensitive":[[{"attr":"input"}]],"dependencies":["terraform_data.updated"]}
default	32	object component.app["b"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"820d14a7-13af-4f5a-824d-8b2fd1b7c799","input":{"value":"zeroth","type":"string"},"output":{"value":"zeroth","type":"string"},"triggers_replace":null},"dependencies":[]}
default	33	object component.app["a"].terraform_data.updated	{"provider":"provider[\\"terraform.io/builtin/terraform\\"]","schema":"99ebe34d19b127c4","schema_version":0,"attributes":{"id":"9cd5672b-1a9c-4036-9fa0-2892e2a430c7","input":{"value":"zeroth","type":"string"},"output":{"value":"zeroth","type":"string"},"triggers_replace":null},"dependencies":[]}
default	34	object component.app["a"].terraform_data.replaced	\N
default	34	object component.app["b"].terraform_data.replaced	\N
default	35	component component.app["a"]	{"inputs":{"text":"first"},"outputs":{"text":"zeroth"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"xdVdYoCPm7tDjc/Bz820Hg","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"Q8A9+UMvKMr0MW1yV31JfA"}}
default	35	component component.app["b"]	{"inputs":{"text":"first"},"outputs":{"text":"zeroth"},"dependencies":[],"fingerprint":{"dependencies":"47DEQpj8HBSa+/TImW+5JA","inputs":"xdVdYoCPm7tDjc/Bz820Hg","provider[\\"terraform.io/builtin/terraform\\"]":"m9xZbgs4+4Hqfds8gxGqKQ","sources":"G6vcc4CSZsoM3xKU1bpuAQ","state":"kMCk/Z4tXsPTH9hIcaO98w"}}
default	35	root	{"variables":{"text":"zeroth"},"outputs":{"secret":["sensitive","hidden"],"texts":["map","string","a","zeroth","b","zeroth"]}}
\.
ALTER TABLE ONLY plain.cairn_commits
    ADD CONSTRAINT cairn_commits_pkey PRIMARY KEY (deployment, serial);
ALTER TABLE ONLY plain.cairn_locks
    ADD CONSTRAINT cairn_locks_pkey PRIMARY KEY (deployment);
ALTER TABLE ONLY plain.cairn_records
    ADD CONSTRAINT cairn_records_pkey PRIMARY KEY (id);
CREATE INDEX cairn_records_deployment_idx ON plain.cairn_records USING btree (deployment);
CREATE INDEX cairn_undo_deployment_serial_idx ON plain.cairn_undo USING btree (deployment, serial);
