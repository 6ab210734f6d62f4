-- Layout 2: rates that are taken in turns. The build puts this where script.lua includes it.
--
-- A name with a rate for each key may have any number of keys waiting, each for another time, and
-- no call may look at them all. So its rates have no queue. A ticket that finds no room is given a
-- turn and told when to ask again, and newcomers are given later turns. A turn reserves nothing:
-- only `due` decides what is granted, so a process that is late or dead holds up nobody for long.
--
--   turns:RULE, turns:RULE=KEY   due, the theoretical arrival time; line, what that will be once
--                                every turn is taken; and unit, what a weight of 1 costs
--   ticket:M:N                   owner, id, rates, and turns: one for each rate that it has reached
--   head                         also sweep_at and sweep_cursor

-- A turn may come sooner, if one ahead is given up. A ticket looks for that at most this often.
local look_interval = 1e6

-- Each sweep reads about this many fields, in under a millisecond. The next follows soon if this
-- one found much to delete, which outruns the making of keys.
local sweep_size, busy_sweep_interval, idle_sweep_interval = 256, 2e3, 1e5

-- No rate makes up for more lateness than this, so a record that is older says nothing.
local most_lateness = 1e3

local deferred, dues = {}, {}

local function read_rates()
    local rates = {}
    for i = 1, tonumber(argument()) do
        local rate = {field = argument()}
        for _, figure in ipairs({'cost', 'bound', 'lateness', 'unit', 'keyed'}) do
            rate[figure] = tonumber(argument())
        end
        rates[i] = rate
    end
    return rates
end

-- Under a key's own limit the unit differs. What has been spent then stays the same, except for
-- the slack of a default burst, of which a deep cut would make hours.
local function record_of(rate)
    local field = 'turns:' .. rate.field
    local record = set(field, get(field) or {due = 0, line = 0, unit = rate.unit})
    if record.unit ~= rate.unit then
        for _, time in ipairs({'due', 'line'}) do
            local ahead = math.max(record[time] - now - rate.lateness, 0)
            record[time] = now + math.ceil(math.min(ahead / record.unit * rate.unit, 1e15))
        end
        record.unit = rate.unit
        keep_until(record.due)
    end
    dues[rate.field] = record.due
    return record
end

local function charged(due, rate)
    return (now - due > rate.lateness and now or due) + rate.cost
end

local function give_up_turns(ticket, first)
    for i = #ticket.turns, first, -1 do
        local rate = ticket.rates[i]
        local field = 'turns:' .. rate.field
        local record = get(field)
        if record then edit(field).line = record.line - rate.cost / rate.unit * record.unit end
        ticket.turns[i] = nil
    end
end

-- When the ticket should next ask about its i-th rate: now or earlier if that has room for it.
local function time_to_ask(ticket, i)
    local rate = ticket.rates[i]
    local record = record_of(rate)
    if ticket.turns[i] then
        ticket.turns[i] = math.min(ticket.turns[i], record.line - rate.cost - rate.bound)
    else
        local last = math.max(record.due, record.line)
        ticket.turns[i], record.line = last - rate.bound, charged(last, rate)
    end
    return math.max(record.due - rate.bound, math.min(ticket.turns[i], now + look_interval))
end

-- Grants all of its rates or none. The keys' come first, and it holds no turn beyond the first
-- that has no room, so a busy key holds up no other.
local function take_turns(name, id, rates, opens_at)
    local ticket = set(name, get(name) or {owner = me, id = id, rates = rates, turns = {}})
    for i, rate in ipairs(rates) do
        local before = ticket.rates[i]
        if before.unit ~= rate.unit or before.bound ~= rate.bound then give_up_turns(ticket, i) end
        record_of(rate) -- so that the caller hears of them all
    end
    ticket.rates = rates
    if not head.sweep_at then edit('head').sweep_at = now end

    for i, rate in ipairs(rates) do
        local at = math.max(time_to_ask(ticket, i), opens_at)
        if at > now then
            give_up_turns(ticket, i + 1)
            deferred[#deferred + 1] = {id, math.ceil(at - now), rate.keyed}
            return
        end
    end
    for _, rate in ipairs(rates) do
        local record = record_of(rate)
        record.due = charged(record.due, rate)
        dues[rate.field] = record.due
        keep_until(record.due)
    end
    set(name, false)
    granted[#granted + 1] = id
end

-- For a grant that was never used. Those granted since may have used the time that has passed,
-- and no more, so the rest of its cost goes back. The other members may be waiting for it.
local function refund(granted_at, request_key, rates)
    for member in pairs(get('roster').leases) do
        if member ~= me then notices[#notices + 1] = {member, '=' .. request_key} end
    end
    for _, rate in ipairs(rates) do
        local record = record_of(rate)
        local unused = math.max(rate.cost - math.max(now - granted_at, 0) - rate.lateness, 0)
        record.due, record.line = record.due - unused, record.line - unused
        dues[rate.field] = record.due
    end
end

-- Deletes some of the keys that have earned their burst back. If there seem to be many more,
-- returns the time at which it wants to go on.
local function sweep()
    if not head.sweep_at or now < head.sweep_at then return head.is_sweeping and head.sweep_at end
    local found = redis.call('HSCAN', key, head.sweep_cursor or '0', 'COUNT', sweep_size)
    local fields, deleted = found[2], 0
    for i = 1, #fields, 2 do
        if fields[i]:find('^turns:') and cache[fields[i]] == nil then
            local record = cmsgpack.unpack(fields[i + 1])
            if math.max(record.due, record.line) + most_lateness < now then
                set(fields[i], false)
                deleted = deleted + 1
            end
        end
    end
    edit('head').sweep_cursor = found[1]
    head.is_sweeping = 4 * deleted > #fields / 2 or nil
    head.sweep_at = now + (head.is_sweeping and busy_sweep_interval or idle_sweep_interval)
    return head.is_sweeping and head.sweep_at
end
