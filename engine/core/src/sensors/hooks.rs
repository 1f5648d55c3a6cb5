//! Finds the start node that a request is for, and hands it to its plugin.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use downbeat_plugin_api::sensor::{Occurrence, Received, Request};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::contracts::{self, Audience, Delivered, Receipt};
use super::intake::Intake;
use super::opened::Opened;
use crate::base::rate::{Allowance, PerSecond};
use crate::base::time::Time;
use crate::base::{limits, one_line};
use crate::extend::Plugin;
use crate::model::progress::Heritage;
use crate::model::{Sensing, hook};
use crate::runner::Shared;
use crate::runner::occurrences::{Fate, Offer, SensorNode};
use crate::store::{Outcome, SensorHead, Tx, blocking};
use crate::{Error, Result};

/// Of one hook, so that a slow plugin or `when` takes few threads.
const CALLS_AT_ONCE: usize = 4;
/// Of one hook, from their arrival to their answer. It leaves half of a server's connections to others.
const REQUESTS_AT_ONCE: usize = 128;

#[derive(Default)]
pub struct Hooks {
    /// By workflow and start node.
    known: Mutex<HashMap<(String, String), Arc<Listener>>>,
    intake: Arc<Intake>,
}

/// One version of a hook.
struct Listener {
    node: Arc<SensorNode>,
    plugin: Arc<Plugin>,
    opened: Mutex<Option<Arc<Opened>>>,
    rate: PerSecond,
    /// Anyone can cause these lines.
    logged_refusals: PerSecond,
    requests: Semaphore,
    calls: Arc<Semaphore>,
}

/// What a path leads to.
pub struct Hook {
    /// `Err` says why it takes no request now.
    listener: Result<Arc<Listener>, &'static str>,
    has_fault: bool,
    now: Time,
}

impl Hook {
    /// If so, a request that is let in gets a [`Receipt`].
    pub fn has_contract(&self) -> bool {
        self.listener.as_ref().is_ok_and(|listener| listener.node.start().contract.is_some())
    }
}

#[derive(Debug, PartialEq)]
pub enum HookAnswer {
    Receipt(Receipt),
    /// The delivery is stored. It has no instance if its start node passes over it.
    Accepted {
        instance: Option<i64>,
    },
    Reply(String),
    Unauthorized(String),
    Malformed(String),
    /// It is stored as failed, and can be sent again.
    Unfit(String),
    TooMany,
    /// Nothing is spent, so it should be sent again.
    Unavailable(String),
}

impl Hooks {
    pub async fn find(self: &Arc<Self>, shared: &Arc<Shared>, path: String) -> Result<Option<Hook>> {
        let (hooks, reader) = (self.clone(), shared.clone());
        shared.store.read(move |tx| hooks.find_in(tx, &reader, path.trim_end_matches('/'))).await
    }

    fn find_in(&self, tx: &mut Tx<'_>, shared: &Shared, path: &str) -> Result<Option<Hook>> {
        let Some(head) = head_at(tx, path)? else { return Ok(None) };
        let now = tx.now;
        let has_fault = head.fault.is_some();
        let closed = |why| Ok(Some(Hook { listener: Err(why), has_fault, now }));
        let workflow = tx.workflows_named([&head.workflow])?.remove(&head.workflow);
        let Some(version) = workflow.and_then(|row| row.active_version()) else {
            return closed("the workflow is disabled");
        };
        let Some(plugin) = shared.registry.plugin(&head.kind) else {
            return closed("this server lacks its start type");
        };

        let key = (head.workflow.clone(), head.id.clone());
        let known = lock(&self.known).get(&key).cloned();
        let listener = match known.filter(|it| it.node.version == version && Arc::ptr_eq(&it.plugin, &plugin)) {
            Some(listener) => listener,
            None => {
                let Some(node) = SensorNode::read(tx, shared, head, version)? else { return Ok(None) };
                let listener = Arc::new(Listener::new(node, plugin));
                let _outdated = lock(&self.known).insert(key, listener.clone());
                listener
            }
        };
        Ok(Some(Hook { listener: Ok(listener), has_fault, now }))
    }

    /// `key` tells one sending of the event from another.
    pub async fn publish(
        &self,
        shared: &Arc<Shared>,
        audience: Audience,
        key: &str,
        request: &Request,
    ) -> Result<Vec<Delivered>> {
        let body = serde_json::from_slice(request.body()).unwrap_or_default();
        let data =
            contracts::object_of(request.header("content-type").unwrap_or_default(), body).map_err(Error::Invalid)?;
        audience.publish(&self.intake, shared, Occurrence::new(key, data)).await
    }

    pub async fn deliver(&self, shared: &Arc<Shared>, hook: Hook, request: Request) -> Result<HookAnswer> {
        let listener = match &hook.listener {
            Ok(listener) => listener,
            Err(why) => return Ok(HookAnswer::Unavailable((*why).into())),
        };
        let (Allowance::Within, Ok(_place)) = (listener.rate.ask(), listener.requests.try_acquire()) else {
            return Ok(HookAnswer::TooMany);
        };
        let call = listener.calls.clone().acquire_owned().await.expect("it is never closed");
        let (caller, called, now) = (shared.clone(), listener.clone(), hook.now);
        let judged = blocking(move || {
            let _call = call;
            called.judge(caller, request, now)
        });
        let judged = judged.await;
        let fault = judged.as_ref().err().cloned();
        // A refusal may come before the part of the plugin that is at fault.
        let is_mended = hook.has_fault && matches!(judged, Ok(Judged::Offers(_) | Judged::UnderContract(_)));
        if is_mended || (fault.is_some() && !hook.has_fault) {
            let node = listener.node.clone();
            shared.store.write_in(node.shard(), move |tx| tx.set_sensor_fault(&node.head, fault)).await?;
        }
        Ok(match judged {
            Ok(Judged::Offers(offers)) => answer_to(&self.intake.take(shared, offers).await?),
            Ok(Judged::UnderContract(offer)) => {
                HookAnswer::Receipt(contracts::commit(&self.intake, shared, *offer).await?)
            }
            Ok(Judged::Answer(answer)) => {
                if let HookAnswer::Unauthorized(why) | HookAnswer::Malformed(why) = &answer {
                    listener.log_refusal(why);
                }
                answer
            }
            Err(fault) => {
                listener.log_refusal(&fault);
                HookAnswer::Unavailable("the hook is at fault; `downbeat status` says why".into())
            }
        })
    }
}

/// A usual path goes first, so that no workflow can take another's.
fn head_at(tx: &mut Tx<'_>, path: &str) -> Result<Option<SensorHead>> {
    if let Some(hook::Usual { workflow, node }) = hook::Usual::parse(path) {
        let mut heads = tx.sensors_of(workflow)?;
        if let Some(own) = heads.iter().find(|it| it.sensing == Sensing::Hook && it.topic.as_deref() == Some(path)) {
            return Ok(Some(own.clone()));
        }
        heads.retain(|it| it.sensing == Sensing::Hook && it.topic.is_none() && node.is_none_or(|node| node == it.id));
        if heads.len() == 1 {
            return Ok(heads.pop());
        }
    }
    Ok(tx.sensors_on(Sensing::Hook, path)?.into_iter().next())
}

/// Each hook whose own path leads to another, and that other.
pub fn shadowed_hooks(tx: &mut Tx<'_>, heads: &[SensorHead]) -> Result<Vec<(SensorHead, SensorHead)>> {
    let mut shadowed = Vec::new();
    for head in heads.iter().filter(|head| head.sensing == Sensing::Hook) {
        let Some(path) = &head.topic else { continue };
        let other = head_at(tx, path)?.filter(|other| other.workflow != head.workflow || other.id != head.id);
        shadowed.extend(other.map(|other| (head.clone(), other)));
    }
    Ok(shadowed)
}

enum Judged {
    Offers(Vec<Offer>),
    UnderContract(Box<Offer>),
    Answer(HookAnswer),
}

impl Listener {
    fn new(node: SensorNode, plugin: Arc<Plugin>) -> Self {
        Self {
            node: node.into(),
            plugin,
            opened: Mutex::default(),
            rate: PerSecond::new(limits::HOOK_REQUESTS_A_SECOND),
            logged_refusals: PerSecond::new(1),
            requests: Semaphore::new(REQUESTS_AT_ONCE),
            calls: Arc::new(Semaphore::new(CALLS_AT_ONCE)),
        }
    }

    fn open(&self, shared: Arc<Shared>) -> Result<Arc<Opened>, String> {
        let mut opened = lock(&self.opened);
        if let Some(opened) = &*opened {
            return Ok(opened.clone());
        }
        let new = Opened::new(shared, self.node.clone(), self.plugin.clone(), || {})?;
        Ok(opened.insert(Arc::new(new)).clone())
    }

    fn judge(&self, shared: Arc<Shared>, request: Request, now: Time) -> Result<Judged, String> {
        let opened = self.open(shared)?;
        let content_type = request.header("content-type").unwrap_or_default().to_owned();
        let received = opened.call(now, Value::Null, |sensor, context| sensor.receive(request, context));
        let mask = |text: String| opened.shared.secrets.mask(&text);
        Ok(match received.inspect_err(|_| *lock(&self.opened) = None)? {
            Received::Occurrences(mut occurrences) if self.node.start().contract.is_some() => {
                let occurrence = occurrences.pop().ok_or("its start type found nothing in a request")?;
                self.judge_body(&opened.shared, occurrence, &content_type, now)
            }
            Received::Occurrences(occurrences) => {
                let judge = |it| self.node.judge(&opened.shared, it, Heritage::default(), now);
                let offers = occurrences.into_iter().map(|it| Offer { node: self.node.clone(), candidate: judge(it) });
                Judged::Offers(offers.collect())
            }
            Received::Reply(text) => Judged::Answer(HookAnswer::Reply(text)),
            Received::Unauthorized(why) => Judged::Answer(HookAnswer::Unauthorized(mask(why))),
            Received::Malformed(why) => Judged::Answer(HookAnswer::Malformed(mask(why))),
            _ => return Err("its start type gave an answer that this release does not know".into()),
        })
    }

    fn judge_body(&self, shared: &Shared, mut occurrence: Occurrence, content_type: &str, now: Time) -> Judged {
        let body = occurrence.data.get_mut("body").map(Value::take).unwrap_or_default();
        occurrence.data = match contracts::object_of(content_type, body) {
            Ok(data) => data,
            Err(why) => return Judged::Answer(HookAnswer::Malformed(why)),
        };
        match contracts::judge(&self.node, shared, occurrence, now) {
            Ok(offer) => Judged::UnderContract(Box::new(offer)),
            Err(receipt) => {
                self.log_refusal("its body does not fit");
                Judged::Answer(HookAnswer::Receipt(receipt))
            }
        }
    }

    fn log_refusal(&self, why: &str) {
        if self.logged_refusals.ask() == Allowance::Within {
            tracing::warn!(workflow = self.node.head.workflow, "a request to its hook was refused: {}", one_line(why));
        }
    }
}

fn answer_to(fates: &[Fate]) -> HookAnswer {
    let mut instance = None;
    let mut failure = None;
    for fate in fates {
        match fate {
            Fate::Stale => return HookAnswer::Unavailable("the workflow has just been changed".into()),
            Fate::Full(why) => return HookAnswer::Unavailable(why.clone()),
            Fate::Spent(row) | Fate::Repeated(row) if row.outcome == Outcome::Failed => failure = Some(row.reason()),
            Fate::Spent(row) | Fate::Repeated(row) => instance = instance.or(row.instance),
        }
    }
    failure.map_or(HookAnswer::Accepted { instance }, HookAnswer::Unfit)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
