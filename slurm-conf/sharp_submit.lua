-- A module for a site's job_submit.lua. Both functions return slurm.SUCCESS or an error.
--
-- A job that waits for trees takes the licences "sharp" and "sharp_TENANT", where Slurm has them,
-- so that it stays pending, with no nodes, while a limit on them is reached. The SPANK plugin says
-- which jobs those are, and which licences exist: this module reads no file, and no words.
--
-- A batch job that came with no plugin, as through slurmrestd, can ask with #SBATCH --sharp or a
-- network of "sharp". It takes no licence.
local sharp = {
    -- "account" or "user": the same as sharp_am's setting.
    tenant_source = "account",
}

local NO_VAL = 4294967294

local function job_control(job_desc, name)
    for _, variable in pairs(job_desc.spank_job_env or {}) do
        if variable:sub(1, #name + 1) == name .. "=" then
            return variable:sub(#name + 2)
        end
    end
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

-- The user can forge the list, and so do without licences, but never take another tenant's.
local function licenses_for(tenant, offered)
    local items = {}
    for name in offered:gmatch("[^,]+") do
        local bare = name:match("^([%w_.-]+)$") or name:match("^([%w_.-]+)@[%w_.-]+$") or ""
        if bare == "sharp" or bare:lower() == ("sharp_" .. (tenant or "")):lower() then
            items[name .. ":1"] = true
        end
    end
    local sorted = {}
    for item in pairs(items) do
        table.insert(sorted, item)
    end
    table.sort(sorted)
    return table.concat(sorted, ",")
end

local function tenant_of(job_desc)
    local account = job_desc.account or job_desc.default_account
    return sharp.tenant_source == "account" and account or job_desc.user_name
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
local function pass_words_on(job_desc)
    local environment = job_desc.environment
    if not job_desc.script or not environment or (environment.SLURM_SHARP or "") ~= "" then
        return
    end
    local words = is_leader(job_desc) and words_from_script(job_desc.script)
    if not words and ("," .. (job_desc.network or "") .. ","):lower():find(",sharp,", 1, true) then
        words = "preferred"
    end
    if words then
        environment.SLURM_SHARP = words
    end
end

local function refuse(message)
    slurm.log_user("sharp: %s", message)
    return slurm.ESLURM_INVALID_LICENSES or slurm.ERROR
end

function sharp.submit(job_desc)
    local asked = job_desc.licenses or ""
    if ours_in(asked) ~= "" then
        return refuse("the sharp licences are not for --licenses; use --sharp=wait")
    end
    if not job_control(job_desc, "SHARP") then
        pass_words_on(job_desc)
    end
    -- Only a heterogeneous job's leader may have licences, and "a|b" never mixes with others.
    -- sharp_am holds such jobs to the same limits once they have nodes.
    if not is_leader(job_desc) or asked:find("|", 1, true) then
        return slurm.SUCCESS
    end
    local ours = licenses_for(tenant_of(job_desc), job_control(job_desc, "SHARP_LICENSES") or "")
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
        job_desc.account:lower() ~= (job_rec.account or ""):lower() then
        return refuse("its sharp licences go with its account; submit the job again")
    end
    return slurm.SUCCESS
end

return sharp
