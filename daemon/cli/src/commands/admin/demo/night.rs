//! `rouse demo --web`: a night's work in a scratch repository, to be reviewed on the web page.
//!
//! Replay can't write files. So its scripts ask to run `apply_patch`, and the demo does that part.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::Context as _;
use rouse_api::method::{
    GetThreadProjection, ListProviders, ListRuntimeRequests, ProviderSetting, UpdateSettings,
};
use rouse_api::{
    AddSchedule, Command, CreateJob, CreateThread, Decision, DispatchMessage, JobOptions, LandMode,
    ModelSelection, NewJob, Role, RuntimeRequest, ScheduleWhat, ScheduleWhen, UpdateThread,
};
use rouse_client::{Connection, Follower, Home, Next};
use rouse_web::{Options, Server};

use super::repository::{self, write_files};
use super::shop::{FILES, PATCHES};
use crate::commands::admin::web::print_link;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::out;

/// The script for whatever has none of its own.
const SCRIBE: &str = "replay:scribe";

/// Each job's name, which is also its script's, its prompt, and the job that it waits for.
const JOBS: [(&str, &str, Option<&str>); 5] = [
    ("order-index", "Index orders by customer", None),
    ("rate-limit", "Add rate limiting to /login\n\nFive tries a minute for each address.", None),
    ("limit-docs", "Document the rate limit", Some("rate-limit")),
    ("webp", "Serve product images as WebP", None),
    ("stripe", "Upgrade the Stripe SDK to version 19", None),
];

pub fn config(folder: &Path) -> String {
    let shop = serde_json::json!(folder.join("shop").to_string_lossy());
    let project = format!("agent = \"{SCRIBE}\"\ncheck = [\"sh\", \"test.sh\"]\nland = \"ask\"");
    format!("{}\n[projects.{shop}]\n{project}\n", include_str!("night.toml"))
}

/// Serves until a signal ends the process.
pub fn serve(cx: &Context, home: &Home, mut connection: Connection, folder: &Path) -> Outcome {
    let shop = folder.join("shop");
    repository::create(&shop, &FILES)
        .context("can't make the demo's repository, which needs git")?;
    connection.set_deadline(None);
    let start = connection.daemon().sequence;
    let mut follower = Follower::new(connection, None, start);
    // The page offers the machine's real agents too, and those would cost money.
    let path = std::env::var("PATH").ok();
    let real = follower
        .call(&ListProviders { path })?
        .providers
        .into_iter()
        .filter(|it| !it.command.is_empty());
    let provider_instances = real.map(|it| (it.name, ProviderSetting { enabled: false })).collect();
    follower.call(&UpdateSettings { project_id: None, provider_instances })?;
    let shop = shop.canonicalize()?;
    for command in night(&shop.to_string_lossy()) {
        follower.command(command)?;
    }

    let listen = (Ipv4Addr::LOCALHOST, 0).into();
    let server = Server::bind(home, Options { listen, url: None, tls: None })?;
    print_link(cx, home, server.origin())?;
    out::note(
        "\nA real daemon in a scratch home. The agents are scripted, and cost nothing.\n\
         Allow a request, read a diff, comment on a line, land a job or add one. Ctrl-C removes it all.",
    );
    std::thread::spawn(move || {
        let Err(error) = server.run();
        out::warn(&format!("the page can't be served: {error}"));
    });

    let mut turns = HashMap::new();
    loop {
        if matches!(follower.next(None)?, Next::Event(event) if event.r#type != "runtime-request.updated")
        {
            continue;
        }
        let requests = follower.call(&ListRuntimeRequests {})?.runtime_requests;
        let is_patch = |it: &RuntimeRequest| {
            it.command.as_ref().is_some_and(|it| it.starts_with("apply_patch "))
        };
        for request in requests.into_iter().filter(is_patch) {
            // The visitor may have stopped or deleted the thread meanwhile.
            if let Err(error) = apply_patch(&mut follower, &shop, request, &mut turns) {
                out::warn(&format!("a scripted edit was not made: {error:#}"));
            }
        }
    }
}

fn night(shop: &str) -> Vec<Command> {
    let on = |agent: &str| CreateThread {
        cwd: shop.into(),
        model_selection: ModelSelection::parse(agent),
        ..CreateThread::default()
    };
    let job = |prompt: &str| NewJob { prompt: prompt.into(), ..NewJob::default() };
    let jobs = JOBS.map(|(name, prompt, after)| {
        let options = JobOptions {
            thread: on(&format!("replay:{name}")),
            after: after.map(|name| vec![name.into()]),
            land: matches!(name, "order-index" | "limit-docs").then_some(LandMode::Auto),
            // The job that breaks the tests needs two fixes, so it fails, and waits for a retry.
            fixes: Some(1),
            ..JobOptions::default()
        };
        Command::CreateJob(
            CreateJob { job: NewJob { name: Some(name.into()), ..job(prompt) }, options }.into(),
        )
    });
    let schedule = AddSchedule {
        name: "dependencies".into(),
        when: ScheduleWhen::Cron { line: "0 2 * * 1".into(), tz: None },
        what: ScheduleWhat::Job { job: job("Update the dependencies") },
        r#if: None,
        options: JobOptions { thread: on(SCRIBE), ..JobOptions::default() },
    };
    let (thread_id, text) =
        ("release".to_owned(), "Get the release tested and reviewed".to_owned());
    let lead = CreateThread {
        thread_id: Some(thread_id.clone()),
        name: Some(thread_id.clone()),
        title: Some(text.clone()),
        ..on("replay:lead")
    };
    let others = [
        Command::AddSchedule(schedule.into()),
        Command::CreateThread(lead.into()),
        Command::Dispatch(DispatchMessage { thread_id, text, ..DispatchMessage::default() }),
    ];
    jobs.into_iter().chain(others).collect()
}

/// Writes the thread's next patch, or else a note of its latest prompt, and allows the request.
fn apply_patch(
    follower: &mut Follower,
    shop: &Path,
    RuntimeRequest { id: request_id, thread_id, run_id, .. }: RuntimeRequest,
    turns: &mut HashMap<String, usize>,
) -> anyhow::Result<()> {
    let query =
        GetThreadProjection { thread_id: thread_id.clone(), limit: Some(0), ..Default::default() };
    let view = follower.call(&query)?;
    if !Path::new(&view.thread.project_id).starts_with(shop) {
        follower.command(Command::Stop { thread_id })?;
        anyhow::bail!("the demo writes only in {}", shop.display());
    }
    let (name, cwd) = (&view.thread.name, Path::new(&view.thread.cwd));
    let turn = *turns.entry(thread_id.clone()).and_modify(|turn| *turn += 1).or_default();
    let patches =
        PATCHES.iter().find(|(job, _)| job == name).map_or(&[][..], |(_, patches)| patches);
    match patches.get(turn) {
        Some(files) => write_files(cwd, files)?,
        None => {
            let prompt =
                view.messages.iter().find(|it| it.run_id == run_id && it.role == Role::User);
            let note = format!("{}\n", prompt.map_or("", |prompt| &prompt.text));
            write_files(cwd, &[(&format!("notes/{name}-{}.md", turn + 1), &note)])?;
        }
    }
    if turn + 1 == patches.len() {
        let model_selection = Some(ModelSelection::parse(SCRIBE));
        let update =
            UpdateThread { thread_id: thread_id.clone(), model_selection, ..Default::default() };
        follower.command(Command::UpdateThread(update.into()))?;
    }
    follower.command(Command::Respond {
        thread_id,
        request_id,
        decision: Decision::Accept,
        answers: None,
    })?;
    Ok(())
}
