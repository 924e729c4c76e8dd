-- A module for a site's job_submit.lua. Both functions return slurm.SUCCESS or an error.
--
-- A --sharp=wait job takes the licences "sharp" and "sharp_TENANT", where slurm.conf has them, so
-- that it stays pending, with no nodes, while a job limit is reached. A batch job that came with no
-- plugin, as through slurmrestd, can ask with a network of "sharp" or with SLURM_SHARP.
local sharp = {
    -- "account" or "user": the same as sharp_am's setting.
    tenant_source = "account",
    -- Where to look for Licenses=. The default is the file beside the script that loads this one.
    slurm_conf = nil,
    -- Or list them, as { sharp = true, sharp_physics = true }: needed for slurmdbd's licences.
    licenses = nil,
}

local MAX_INCLUDE_DEPTH = 8

local function has_word(list, word)
    for item in string.gmatch(list or "", "[^,%s]+") do
        if item:lower() == word then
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
        end
    end
    return found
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

-- The plugin on the job's first node finds the variable, and reserves before the script starts.
local function words_without_plugin(job_desc)
    if not job_desc.script or not job_desc.environment then
        return nil
    end
    if not job_desc.environment.SLURM_SHARP and has_word(job_desc.network, "sharp") then
        job_desc.environment.SLURM_SHARP = "preferred"
    end
    return job_desc.environment.SLURM_SHARP
end

local function refuse(message)
    slurm.log_user("sharp: %s", message)
    return slurm.ESLURM_INVALID_LICENSES or slurm.ERROR
end

function sharp.submit(job_desc)
    local words = words_from_plugin(job_desc) or words_without_plugin(job_desc)
    local asked = job_desc.licenses or ""
    if ours_in(asked) ~= "" then
        return refuse("the sharp licences are not for --licenses; use --sharp=wait")
    end
    local ours = has_word(words, "wait") and licenses_for(tenant_of(job_desc)) or ""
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
