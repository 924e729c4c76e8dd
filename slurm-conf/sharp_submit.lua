-- A module for a site's job_submit.lua. Both functions return slurm.SUCCESS or an error.
--
-- A job that waits for trees takes the licences "sharp" and "sharp_TENANT", where Slurm has them,
-- so that it stays pending, with no nodes, while a limit on them is reached. A batch job that came
-- with no plugin, as through slurmrestd, can ask with #SBATCH --sharp, SLURM_SHARP or a
-- network of "sharp".
local sharp = {
    -- "account" or "user": the same as sharp_am's setting.
    tenant_source = "account",
    -- Where to look for Licenses=. The default is the file beside the script that loads this one.
    slurm_conf = nil,
    -- Or list them, as { sharp = true, ["sharp_physics@slurmdb"] = true }.
    licenses = nil,
    -- Where sharp_slurm.conf is, unless it is beside slurm.conf.
    site_conf = "/etc/slurm-sharp/sharp_slurm.conf",
}

local MAX_INCLUDE_DEPTH = 8
local NO_VAL = 4294967294
local WORDS = {
    "preferred", "required", "wait", "wait=%d+", "off", "sat", "llt", "any", "rails=%d+",
    "hcas=[%w_.:+-]+", "groups=%d+", "groups=%d+:cyclic", "spare=%d+",
}

local function has_word(list, word)
    for item in string.gmatch(list or "", "[^,%s]+") do
        if item:lower():match("^[^=]*") == word then
            return true
        end
    end
    return false
end

local function default_slurm_conf()
    for level = 2, 8 do
        local caller = debug.getinfo(level, "S")
        local directory = caller and caller.source:match("^@(.*)/job_submit%.lua$")
        if directory then
            return directory .. "/slurm.conf"
        end
    end
    return os.getenv("SLURM_CONF") or "/etc/slurm/slurm.conf"
end

local function read_licenses(path, found, depth)
    local file = depth < MAX_INCLUDE_DEPTH and io.open(path)
    if not file then
        return found
    end
    local text = file:read("*a"):gsub("#[^\n]*", ""):gsub("\\%s*\n", "")
    file:close()
    for line in text:gmatch("[^\r\n]+") do
        local included = line:match("^%s*[Ii][Nn][Cc][Ll][Uu][Dd][Ee]%s+(%S+)")
        if included then
            local directory = included:sub(1, 1) ~= "/" and path:match("^.*/") or ""
            read_licenses(directory .. included, found, depth + 1)
        elseif line:lower():match("^%s*licenses%s*=") then
            for item in line:match("=(.*)"):gmatch('[^,;%s"]+') do
                found[item:match("^[^:*]*")] = true
            end
        elseif line:lower():match("^%s*accountingstoragetres%s*=") then
            -- slurmdbd's own licences show nowhere else in slurm.conf.
            for name in line:gmatch("license/(sharp[%w_-]*@[%w_.-]+)") do
                found[name] = true
            end
        end
    end
    return found
end

-- The lines of sharp_slurm.conf, by key.
local function read_site()
    local beside = (sharp.slurm_conf or default_slurm_conf()):gsub("[^/]*$", "sharp_slurm.conf", 1)
    local file = io.open(beside) or io.open(sharp.site_conf)
    local site = {}
    for line in (file and file:read("*a") or ""):gmatch("[^\r\n]+") do
        local key, value = line:gsub("#.*", ""):match('([%w_]+)[%s=]*"?(.-)"?%s*$')
        if key then
            site[key:lower()] = value ~= "" and value ~= "(null)" and value or nil
        end
    end
    if file then
        file:close()
    end
    return site
end

local function is_ours(item)
    local name = item:match("^[^:*@=]*")
    return name == "sharp" or name:sub(1, 6) == "sharp_"
end

-- Our items of a licence list, in a form that compares equal whatever their order.
local function ours_in(list)
    local items = {}
    for item in string.gmatch(list or "", "[^,;|%s]+") do
        if is_ours(item) then
            table.insert(items, (item:gsub("[:*]1$", "")))
        end
    end
    table.sort(items)
    return table.concat(items, ",")
end

local function licenses_for(tenant)
    local known = sharp.licenses or read_licenses(sharp.slurm_conf or default_slurm_conf(), {}, 0)
    local items = {}
    for name in pairs(known) do
        local bare = name:match("^[^@]*")
        if bare == "sharp" or bare:lower() == ("sharp_" .. (tenant or "")):lower() then
            table.insert(items, name .. ":1")
        end
    end
    table.sort(items)
    return table.concat(items, ",")
end

local function tenant_of(job_desc)
    local account = job_desc.account or job_desc.default_account
    return sharp.tenant_source == "account" and account or job_desc.user_name
end

local function words_from_plugin(job_desc)
    for _, variable in pairs(job_desc.spank_job_env or {}) do
        if variable:sub(1, 6) == "SHARP=" then
            return variable:sub(7)
        end
    end
end

-- A job that is not heterogeneous counts as its own leader.
local function is_leader(job_desc)
    local offset = job_desc.het_job_offset
    return not offset or offset == 0 or offset == NO_VAL
end

-- As sbatch reads a script: up to the first command, or the end of the first component.
local function words_from_script(script)
    local words
    for line in script:gmatch("[^\r\n]+") do
        local ends_component = line:match("^#SBATCH%s+hetjob") or line:match("^#SBATCH%s+packjob")
        if ends_component or (not line:match("^%s*#") and line:match("%S")) then
            break
        end
        local options = line:match("^#SBATCH(%s[^#]*)") or ""
        for rest in options:gmatch("%s%-%-sharp(%S*)") do
            if rest == "" or rest:sub(1, 1) == "=" then
                words = rest:sub(2):gsub("[\"']", "")
                words = words ~= "" and words or "preferred"
            end
        end
    end
    return words
end

-- The plugin on the job's first node finds the variable, and reserves before the script starts.
local function words_without_plugin(job_desc)
    if not job_desc.script or not job_desc.environment then
        return nil
    end
    local words = job_desc.environment.SLURM_SHARP
    if not words or words == "" then
        words = is_leader(job_desc) and words_from_script(job_desc.script) or
                    has_word(job_desc.network, "sharp") and "preferred"
        if words then
            job_desc.environment.SLURM_SHARP = words
        end
    end
    return words or nil
end

local function unknown_word(words)
    for word in string.gmatch(words or "", "[^,%s]+") do
        local is_known = false
        for _, pattern in ipairs(WORDS) do
            is_known = is_known or word:lower():match("^" .. pattern .. "$")
        end
        if not is_known then
            return word
        end
    end
end

local function default_partition(partitions)
    for name, partition in pairs(partitions or {}) do
        if partition.flag_default == 1 then
            return name
        end
    end
end

-- The site's words for a job that has none, if it is sure to get them wherever it runs.
local function default_words(job_desc, partitions, site)
    local least = tonumber(site.default_min_nodes) or 0
    local nodes = job_desc.min_nodes ~= NO_VAL and job_desc.min_nodes or 0
    if (not site.default_partitions and least == 0) or nodes < math.max(least, 2) then
        return nil
    end
    local names = job_desc.partition or default_partition(partitions) or "?"
    for name in string.gmatch(names, "[^,]+") do
        if site.default_partitions and not has_word(site.default_partitions, name:lower()) then
            return nil
        end
    end
    return site.default_words
end

local function waits(words, site)
    local required_waits = has_word("yes,true,on,1", (site.required_waits or ""):lower())
    return has_word(words, "wait") or (required_waits and has_word(words, "required"))
end

local function refuse(message)
    slurm.log_user("sharp: %s", message)
    return slurm.ESLURM_INVALID_LICENSES or slurm.ERROR
end

function sharp.submit(job_desc, partitions)
    local site = read_site()
    local words = words_from_plugin(job_desc) or words_without_plugin(job_desc)
    local asked = job_desc.licenses or ""
    if ours_in(asked) ~= "" then
        return refuse("the sharp licences are not for --licenses; use --sharp=wait")
    end
    if unknown_word(words) then
        slurm.log_user('sharp: unknown word "%s"; see man spank_sharp', unknown_word(words))
        return slurm.ERROR
    end
    -- Only a heterogeneous job's leader may have licences, and "a|b" never mixes with others.
    -- sharp_am holds such jobs to the same limits once they have nodes.
    if not is_leader(job_desc) or asked:find("|", 1, true) or
        not waits(words or default_words(job_desc, partitions, site), site) then
        return slurm.SUCCESS
    end
    local ours = licenses_for(tenant_of(job_desc))
    if ours ~= "" then
        job_desc.licenses = asked == "" and ours or asked .. "," .. ours
    end
    return slurm.SUCCESS
end

function sharp.modify(job_desc, job_rec)
    if not job_desc.licenses and not job_desc.account then
        return slurm.SUCCESS
    end
    local held = ours_in(job_rec.licenses)
    if job_desc.licenses and (ours_in(job_desc.licenses) ~= held or
                              (held ~= "" and job_desc.licenses:find("|", 1, true))) then
        return refuse("a job's sharp licences cannot be changed" ..
                      (held ~= "" and "; keep " .. held .. " in the list" or ""))
    end
    if job_desc.account and held ~= "" and sharp.tenant_source == "account" and
        ours_in(licenses_for(job_desc.account)) ~= held then
        return refuse("that account has other sharp licences; submit the job again")
    end
    return slurm.SUCCESS
end

return sharp
